// The fixed limits of System V and POSIX IPC, which /proc/sys shows.
#pragma once

#include "base/macros.h"

#define IPC_SHMMNI 4096
#define IPC_SHMMAX (UINT64_MAX - (1UL << 24))
#define IPC_SHMALL (UINT64_MAX - (1UL << 24))

#define IPC_SEMMSL 32000
#define IPC_SEMMNS 4194304
#define IPC_SEMOPM 500
#define IPC_SEMMNI 32000

#define IPC_MSGMAX 8192
#define IPC_MSGMNB 16384
#define IPC_MSGMNI 32000
// What all System V message queues together may hold, with their bookkeeping.
#define IPC_MSG_BYTES_MAX (64 * MIB)

#define MQUEUE_QUEUES_MAX 256
#define MQUEUE_MSG_MAX 10
#define MQUEUE_MSGSIZE_MAX 8192
// The most that a task with CAP_SYS_RESOURCE may ask for.
#define MQUEUE_HARD_MSG_MAX 65536
#define MQUEUE_HARD_MSGSIZE_MAX (16 * MIB)
