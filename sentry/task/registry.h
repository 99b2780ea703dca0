// Making tasks and processes, giving them ids, and making them known. Private to sentry/task.
#pragma once

#include "sentry/task/task.h"

void registry_set_task_limit(size_t limit);
// Whether one more task fits in the sandbox.
bool registry_has_room(void);

// A task that is not known yet, with one reference: in `process`, or if that is NULL as the leader of a new
// one, which is otherwise zeroed. NULL if there is no memory.
MUST_CHECK struct task *task_create(struct process *process, struct credentials *credentials);
// Gives it an id and makes it a live thread; a leader's process becomes a child of `parent`, in `group`. The
// registry holds a reference of its own.
void task_register(struct task *task, struct process *parent, struct process_group *group);
// Makes a leader live, with the id 0, by which nothing finds it.
void task_register_hidden(struct task *task);
// For a leader, its process goes too.
void task_unregister(struct task *task);
// The task takes over the id and the place of its process's leader, which has exited.
void task_replace_leader(struct task *task);
