// Makes the outer half of a connection: tries each address in turn, and if those are a proxy's, has it open a
// tunnel to the target.
#pragma once

#include "gofer/net/address_list.h"
#include "gofer/net/link.h"
#include "gofer/net/passage.h"

struct route {
	struct address_list addresses;
	uint16_t port;
	bool is_proxy;
};

// Zeroed but for `route` means new.
struct dial {
	struct route route;
	size_t addresses_tried;
	int first_failure;
	bool is_connected;
	size_t request_sent;
	nanos deadline; // for the proxy's answer; 0 until it has been asked
};

// Call it at first, and then whenever the link's watch is called, with its events, and at the deadline. Gives
// 0 once the link leads to the target, -EAGAIN until then, or why it cannot.
MUST_CHECK int dial_advance(struct dial *dial, struct link *link, const struct passage *passage,
			    uint32_t events);
// The workload's own options stop at the Sentry, so these are the ones that suit any protocol.
void dial_tune(int fd);
