#include "sentry/task/lookup.h"

#include <errno.h>

#include "sentry/task/session.h"

static bool is_selected(const struct task *caller, int which, int who, const struct task *task)
{
	if (which == PRIO_PGRP)
		return task->process->group->id == (who ? who : caller->process->group->id);
	return task->credentials->uid == (who ? (uid_t)who : caller->credentials->uid);
}

int task_visit_selected(struct task *caller, int which, int who,
			int (*visit)(struct task *caller, struct task *target, int *value), int *value)
{
	if (which == PRIO_PROCESS) {
		struct task *target = task_find_or_self(caller, who);
		return target ? visit(caller, target, value) : -ESRCH;
	}
	if (which != PRIO_PGRP && which != PRIO_USER)
		return -EINVAL;

	int result = -ESRCH;
	for (struct process *process = process_next(NULL); process; process = process_next(process)) {
		list_for_each(thread, &process->threads, struct task, thread_link) {
			if (!is_selected(caller, which, who, thread))
				continue;
			int error = visit(caller, thread, value);
			if (error || result == -ESRCH)
				result = error;
		}
	}
	return result;
}
