// Descriptors from which signals are read: those of whichever task does the reading.
#pragma once

#include "sentry/task/signal.h"

// signalfd4: makes a descriptor if `fd` is -1, and else changes the mask of that one.
MUST_CHECK int signalfd_set(struct task *task, int fd, signal_set mask, int flags);
