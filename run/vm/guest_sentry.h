// In the guest: the Sentry, started and ended as the supervisor would on the host.
#pragma once

#include "run/helper/child.h"
#include "run/helper/inbox.h"
#include "run/limits/cgroup.h"
#include "run/vm/messages.h"

// In the Sentry: where it asks what a stub has used, since the file gofer cannot see those.
#define GUEST_MEASURE_FD HELPER_TETHER_FD

struct guest_sentry {
	struct child child;
	pid_t pid;        // which the child forgets at its end
	int measurements; // the other end of that
	struct cgroup cgroup;
	struct inbox *inbox;
	int errors, collection; // what it writes there comes out of these, which do not block; -1 for none
};

// Takes over the descriptors, and adds those that it makes itself. Gives up if it fails.
void guest_sentry_start(struct guest_sentry *sentry, const struct guest_terms *terms,
			int descriptors[HELPER_FD_COUNT], const struct buffer *launch);
