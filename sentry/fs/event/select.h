// select's three sets of descriptors, on top of poll.
#pragma once

#include "sentry/mm/user.h"
#include "sentry/task/wait.h"

enum select_set {
	SELECT_READ,
	SELECT_WRITE,
	SELECT_EXCEPT,
	SELECT_SETS,
};

// Reads the sets, any of which may be null, waits, and writes back what is ready. Gives the number of bits
// that are left: 0 at the deadline, -ERESTARTNOHAND for a signal.
MUST_CHECK long select_descriptors(struct task *task, int limit, const struct uaddr sets[SELECT_SETS],
				   nanos deadline);
