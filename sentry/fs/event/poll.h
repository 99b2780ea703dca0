// Waiting for any of several descriptors: the common core of poll and select.
#pragma once

#include <poll.h>

#include "sentry/task/wait.h"

// Fills in every `revents`, and gives how many are not 0: none at the deadline, -ERESTARTNOHAND for a signal.
// `unasked` are the bits that are reported without being in `events`; POLLNVAL always is.
MUST_CHECK long poll_descriptors(struct task *task, struct pollfd *requests, size_t count, uint32_t unasked,
				 nanos deadline);
