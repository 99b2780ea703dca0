// In the guest: the Sentry, started and ended as the supervisor would on the host.
#pragma once

#include "run/helper/child.h"
#include "run/helper/inbox.h"
#include "run/limits/cgroup.h"
#include "run/vm/messages.h"

struct guest_sentry {
	struct child child;
	pid_t pid;        // which the child forgets at its end
	int measurements; // the other end of its GUEST_MEASURE_FD
	bool is_measured;
	struct cgroup cgroup;
	struct inbox *inbox;
	int errors, collection; // what it writes there comes out of these, which do not block; -1 for none
};

// Takes over the descriptors, and adds those that it makes itself. Gives up if it fails.
void guest_sentry_start(struct guest_sentry *sentry, const struct guest_terms *terms,
			int descriptors[HELPER_FD_COUNT], const struct buffer *launch);
// Starts the thread that answers on `measurements`. Many runs never ask, so it waits for the first request.
void guest_sentry_serve_measurements(struct guest_sentry *sentry);
