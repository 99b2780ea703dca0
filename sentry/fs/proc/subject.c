#include "sentry/fs/proc/subject.h"

#include <errno.h>

#include "sentry/mm/mm.h"

struct task *subject_of(const struct query *query)
{
	struct task *task = task_find(query->keys[subject_is_process(query) ? KEY_PROCESS : KEY_THREAD]);
	if (task)
		answers_recall(task->process);
	return task;
}

struct task *subject_holder(const struct query *query)
{
	struct task *task = subject_of(query);
	if (!task || !task->exiting || !subject_is_process(query))
		return task;
	struct task *other = process_live_thread(task->process);
	return other ? other : task;
}

int subject_inspect(const struct query *query, struct task **out)
{
	struct task *task = subject_holder(query);
	if (!task)
		return -ENOENT;
	if (query->task && !task_may_inspect(query->task, task))
		return -EACCES;
	*out = task;
	return 0;
}

int subject_memory(const struct query *query, struct mm **out)
{
	struct task *task;
	int error = subject_inspect(query, &task);
	if (!error)
		*out = task->mm ? mm_get(task->mm) : NULL;
	return error;
}
