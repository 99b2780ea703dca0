// Finding the tasks that a call's arguments name.
#pragma once

#include "sentry/task/task.h"

// An id of 0 names the caller. Borrowed; NULL if there is none.
static inline struct task *task_find_or_self(struct task *caller, pid_t tid)
{
	return tid ? task_find(tid) : caller;
}

// Calls `visit` for each task that `which` (PRIO_PROCESS, PRIO_PGRP or PRIO_USER) and `who` select. Gives
// -EINVAL, -ESRCH if there is none, or else the last error of a visit. Visits must not sleep.
MUST_CHECK int task_visit_selected(struct task *caller, int which, int who,
				   int (*visit)(struct task *caller, struct task *target, int *value),
				   int *value);
