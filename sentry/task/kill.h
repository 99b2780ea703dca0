// Sending a signal on a task's behalf, with Linux's permission checks. A signal of 0 is checked but not sent.
#pragma once

#include "sentry/task/task.h"

// Each gives -ESRCH for a NULL target.
MUST_CHECK int kill_thread(const struct task *sender, struct task *target, const siginfo_t *info);
// To the process that `target` is a thread of.
MUST_CHECK int kill_process(const struct task *sender, struct task *target, const siginfo_t *info);
MUST_CHECK int kill_group(const struct task *sender, struct process_group *group, const siginfo_t *info);
// To every process but init and the sender's own.
MUST_CHECK int kill_all(const struct task *sender, const siginfo_t *info);
