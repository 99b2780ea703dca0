// The end of a task and of a process. A task is only ever told to end: it returns from whatever call it is
// in, releasing what that holds, and its loop then takes it apart.
#pragma once

#include "sentry/task/task.h"

// exit and exit_group. `status` is as wait gives it.
void task_leave(struct task *task, int status);
void process_end(struct process *process, int status);

// Of a task that is killed.
int task_exit_status(const struct task *task);
// Tells every thread of the process but `spared` that task_is_killed now holds for it.
void process_hurry_threads(struct process *process, const struct task *spared);
// Lets go of the robust futexes and the thread id word in the task's memory. Sleeps.
void task_release_user_words(struct task *task);
void task_release_vfork_parent(struct task *task);
// Drops its context, memory, descriptors and folders. Sleeps.
void task_drop_resources(struct task *task);
// The last thing that a task's fiber does. Sleeps.
void task_finish(struct task *task);
// Forgets a zombie, without crediting its parent with what it used.
void process_discard(struct process *process);
