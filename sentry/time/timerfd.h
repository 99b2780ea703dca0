// Timers that are read as files.
#pragma once

#include "sentry/time/timer.h"
#include "sentry/vfs/file.h"

// `flags` is 0 or O_NONBLOCK.
MUST_CHECK int timerfd_open(clockid_t clock, int flags, struct file **out);
// A NULL `setting` only reads. -EINVAL for another kind of file.
MUST_CHECK int timerfd_exchange(struct file *file, const struct timer_setting *setting, bool absolute,
				struct timer_setting *old);
