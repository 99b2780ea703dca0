// The fixed limits of System V and POSIX IPC, which /proc/sys shows.
#pragma once

#include "base/macros.h"

#define IPC_SHMMNI 4096
#define IPC_SHMMAX (UINT64_MAX - (1UL << 24))
#define IPC_SHMALL (UINT64_MAX - (1UL << 24))

#define IPC_SEMMSL 32000
#define IPC_SEMMNS 1024000000
#define IPC_SEMOPM 500
#define IPC_SEMMNI 32000

#define IPC_MSGMAX 8192
#define IPC_MSGMNB 16384
#define IPC_MSGMNI 32000

#define MQUEUE_QUEUES_MAX 256
#define MQUEUE_MSG_MAX 10
#define MQUEUE_MSGSIZE_MAX 8192
