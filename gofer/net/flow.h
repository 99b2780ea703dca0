// One direction of a relayed connection: bytes from one non-blocking socket to another, in order, followed by
// their end. It holds memory only while the receiver is not keeping up. Zeroed means new.
#pragma once

#include "base/macros.h"

struct flow {
	char *held; // read but not yet written, or NULL
	size_t held_start, held_end;
	bool ended;
};

// Moves what can be moved now, up to a share that is fair to other connections. True if more may be waiting.
bool flow_pump(struct flow *flow, int from, int to);
// Ends it, dropping what it holds.
void flow_end(struct flow *flow);
