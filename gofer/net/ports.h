// The ports that a container holds in the gofer's network namespace. Each is a socket of the host's and a
// channel to the Sentry, as gofer/net/protocol.h describes it.
#pragma once

#include "gofer/net/loop.h"
#include "policy/network.h"

struct port {
	struct list_node link;
	const struct network_policy *policy;
	uint64_t handle;
	uint16_t number;
	bool is_udp;
	struct loop_watch socket, channel;
	struct loop_timer retry;
};

// Gives the Sentry's end of the channel, or a negative errno. `flags` are of enum port_flag.
MUST_CHECK int ports_bind(const struct network_policy *policy, struct ip_endpoint *endpoint, unsigned flags,
			  uint64_t *handle);
MUST_CHECK int ports_listen(uint64_t handle, int backlog);
// The Sentry does not wait for a port to be changed or given up. This catches up with those of one number, so
// that what it asks next finds them as it left them.
void ports_sweep(uint16_t number);
// The same for all, once the Sentry has ended.
void ports_sweep_all(void);

// ---- Between its files. Each moves a bounded number of messages.

void port_take_datagrams(struct port *port);
// 0 if there is no more for now, 1 if there may be, and -EPIPE once the Sentry has closed the channel.
int port_read_channel(struct port *port);
