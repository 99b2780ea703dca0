// The sandbox's network, as the rest of the Sentry sees it: a private loopback, a resolver on it, and a way
// out through the net gofer if the policy has one.
#pragma once

#include "base/buffer.h"

// Where DNS is answered, on port 53: the `nameserver` of the made-up resolv.conf.
#define NET_RESOLVER_ADDRESS "127.0.0.53"

// `gofer_fd` is the channel to the net gofer, or -1 if the policy has no network.
void network_boot(int gofer_fd);

// A file of /proc/net.
struct network_report {
	const char *name;
	void (*write)(struct buffer *text);
};

// Ends at an entry with a NULL name.
extern const struct network_report network_reports[];
