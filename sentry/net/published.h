// Connections from the host to published ports. Each is given to whatever listens on that port inside, on any
// of the sandbox's addresses.
#pragma once

#include "base/macros.h"

// `fd` is the net gofer's doorbell.
MUST_CHECK int published_start(int fd);
