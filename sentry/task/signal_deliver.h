// Acting on a task's signals before it goes back to the workload. Private to sentry/task.
#pragma once

#include "sentry/task/task.h"

// Returns once the task is killed, or has nothing more to take. `interrupted` says that the result of its
// call is a restart code, which becomes a restart or -EINTR here. Sleeps.
void signal_deliver(struct task *task, bool interrupted);
// Ends what signal_mask_during_call began, if anything.
void signal_restore_mask(struct task *task);
