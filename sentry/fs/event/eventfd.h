// eventfd: a counter that one task adds to and another waits on.
#pragma once

#include "sentry/vfs/file.h"

// Of `flags`, EFD_NONBLOCK and EFD_SEMAPHORE count.
MUST_CHECK int eventfd_open(uint32_t count, int flags, struct file **out);
