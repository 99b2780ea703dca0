// The network's settings that /proc/sys/net shows. Each has Linux's default.
#pragma once

#include "base/macros.h"

// somaxconn
#define BACKLOG_LIMIT 4096
// ip_local_port_range
#define FIRST_FREE_PORT 32768
#define FREE_PORTS 28232
// rmem_default and wmem_default; rmem_max and wmem_max
#define BUFFER_DEFAULT 212992
#define BUFFER_LARGEST (4 * MIB)
