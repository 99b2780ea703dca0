// Descriptors that name a process for as long as they are open, whatever becomes of its id.
#pragma once

#include "sentry/task/task.h"

struct file;

// A new close-on-exec descriptor. `flags` may hold O_NONBLOCK. Sleeps only if it fails.
MUST_CHECK int pidfd_install(struct task *task, struct process *process, int flags);
// Borrowed; NULL if `file` is NULL or no pidfd.
struct process *pidfd_process(const struct file *file);
