// The caps on what leaves: network.rate and network.upload. Both count bytes as they go on the wire, over all
// connections, and the names that are looked up. Senders take turns, in slices of a fiftieth of a second.
#pragma once

#include "base/clock.h"
#include "policy/network.h"

void meter_start(const struct network_policy *policy);

// What one sender has been granted under the rate. Zeroed means nothing.
struct allowance {
	size_t bytes;
	nanos due; // when it may use them
};

// How much of `size` may be sent now: a count, -EAGAIN until `due`, or -EDQUOT once the total is used up.
MUST_CHECK long meter_allow(struct allowance *allowance, size_t size);
void meter_spend(struct allowance *allowance, size_t size);
bool meter_is_exhausted(void);

// Pays for a name before it is looked up. 0 or -EDQUOT. Drops the loop's lock.
MUST_CHECK int meter_charge_name(const struct hostname *name);

// How much a sender should be able to queue, so that it feels the rate and loses little when the run ends.
size_t meter_backlog(void);
