// What futexes keep for each task, and what they need to hear of its life.
#pragma once

#include "base/list.h"
#include "sentry/mm/user.h"

// Zeroed in a new task.
struct futex_task {
	struct uaddr robust_list;
	struct list contended_locks; // priority-inheritance futexes that it owns and others wait for
	bool gone;                   // it has exited, and will never unlock anything
};

// At exit and at execve, while the task still has its memory, its context and the thread id that its locks
// name: marks its robust futexes as abandoned and hands on those that others wait for. Sleeps.
void futex_task_exit(struct task *task);

// CLONE_CHILD_CLEARTID: writes 0 to the word and wakes one waiter. Does not sleep.
void futex_clear_and_wake(struct task *task, struct uaddr word);

// The size that set_robust_list insists on.
#define ROBUST_LIST_HEAD_SIZE 24
