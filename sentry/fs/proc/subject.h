// The task that an entry below /proc/PID is about. It is found again by its id for each question.
#pragma once

#include "sentry/fs/synthetic/tree.h"
#include "sentry/task/task.h"

// Borrowed; NULL once it is reaped.
struct task *subject_of(const struct query *query);
// The thread through which to see its memory, descriptors and folders: another one, if a process's first
// thread has exited. Borrowed; NULL if it is reaped.
struct task *subject_holder(const struct query *query);
// The same for what is private: -ENOENT, or -EACCES if the asker could not trace it.
MUST_CHECK int subject_inspect(const struct query *query, struct task **out);
// The same for its memory: a reference, or NULL if it has none.
MUST_CHECK int subject_memory(const struct query *query, struct mm **out);

// Whether the entry is about a whole process, and not one of its threads.
static inline bool subject_is_process(const struct query *query)
{
	return query->keys[KEY_THREAD] < 0;
}
