// Making a thread or a process from the calling task, and ceasing to share with others.
#pragma once

#include <linux/sched.h>

#include "sentry/task/task.h"

struct clone_request {
	uint64_t flags; // CLONE_* bits
	int exit_signal;
	uint64_t stack; // the child's stack pointer, or 0 for the caller's
	uint64_t thread_pointer;
	struct uaddr parent_tid, child_tid, pidfd;
};

// Gives the child's id. Sleeps; with CLONE_VFORK, until the child executes or exits.
MUST_CHECK long task_clone(struct task *parent, const struct clone_request *request);
MUST_CHECK int task_unshare(struct task *task, uint64_t flags);
