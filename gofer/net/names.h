// The names that the workload has looked up. Each gets a made-up address for the rest of the run, so a
// connection tells the gofer which name it is for, and the workload never learns a real address.
#pragma once

#include "gofer/net/address_list.h"
#include "policy/network.h"

// Labels can carry data to whoever runs the zone, so only this many names under wildcards are ever asked for.
#define NAMES_MAX_UNDER_WILDCARDS 512

struct known_name {
	struct hostname name;
	struct ip_address made_up;
	// What the last lookup found, less this host's own addresses. Connections check these and never
	// resolve again, so what was checked is what is dialled. Empty for a name that the proxy resolves.
	struct address_list addresses;
};

// -ENOENT for a name that is not allowed, which causes no query, or that does not exist. Drops the loop's
// lock.
MUST_CHECK int names_look_up(const struct network_policy *policy, const struct hostname *name,
			     const struct known_name **out);
// NULL for an address that stands for no name.
const struct known_name *names_behind(const struct ip_address *made_up);
// The proxy is the caller's own choice, so any address will do. 0 or a negative errno. Drops the loop's lock.
MUST_CHECK int names_find_proxy(const struct network_policy *policy, struct address_list *out);
