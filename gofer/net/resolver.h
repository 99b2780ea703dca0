// Asks the upstream resolvers, through c-ares. A name is asked for exactly as given, with no search domain.
#pragma once

#include "base/clock.h"
#include "gofer/net/address_list.h"
#include "policy/network.h"

// With no resolver in the policy, it uses the host's, and its hosts file. Call it before lockdown.
MUST_CHECK int resolver_start(const struct network_policy *policy);

struct resolution {
	struct address_list addresses; // IPv4 first
	nanos lifetime;
};

// 0, -ENOENT if the name has no address, or -EAGAIN if no resolver could say. Drops the loop's lock.
MUST_CHECK int resolver_find(const struct hostname *name, struct resolution *out);
