// The sandbox's network, as the rest of the Sentry sees it: a private loopback, a resolver on it, and a way
// out through the net gofer if the policy has one. A container has more (shared.h).
#pragma once

#include "base/buffer.h"
#include "policy/network.h"

struct net_client;

// `gofer_fd` is the channel to the net gofer, or -1 if the policy has no network.
void network_boot(int gofer_fd, enum network_share share);
enum network_share network_share(void);
// NULL if the policy has no network.
struct net_client *network_gofer(void);

// At boot, once the root is mounted. Each sleeps.
// `file` is an enum trust_file.
MUST_CHECK int network_add_trust_file(const char *at, uint32_t file);
// `index` is the socket's in network.sockets.
MUST_CHECK int network_add_host_socket(const char *at, uint32_t index);
MUST_CHECK int network_publish_ports(void);

// A file of /proc/net.
struct network_report {
	const char *name;
	void (*write)(struct buffer *text);
};

// Ends at an entry with a NULL name.
extern const struct network_report network_reports[];
