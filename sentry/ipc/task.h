// What System V semaphores keep for each task: the adjustments to undo when it ends.
#pragma once

#include "base/macros.h"

struct sem_undo_list;

// Zeroed in a new task.
struct ipc_task {
	struct sem_undo_list *undo;
};

// CLONE_SYSVSEM. 0 or -ENOMEM.
MUST_CHECK int ipc_task_share(struct ipc_task *parent, struct ipc_task *child);
// At exit, and for unshare(CLONE_SYSVSEM). `pid` is the task's process. Does not sleep.
void ipc_task_exit(struct ipc_task *state, int pid);
