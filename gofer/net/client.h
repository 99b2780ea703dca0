// The Sentry's calls to the net gofer, for use in fibers. The gofer applies the policy; nothing here does.
// Each call sleeps, uninterruptibly, and gives -EIO if the gofer is gone.
#pragma once

#include <netinet/in.h>

#include "base/buffer.h"
#include "policy/address.h"

struct net_client;
struct network_layout;

// Takes over `fd`, and makes no call yet. NULL if there is no memory.
MUST_CHECK struct net_client *net_client_create(int fd);

// Gives the made-up address, in 198.18.0.0/15, that stands for `name` for the rest of the run. -ENOENT for a
// name that is malformed, not allowed or unknown upstream; any other errno is a failure of the server.
MUST_CHECK int net_client_resolve(struct net_client *client, const char *name, struct in_addr *out);

// A stream is a non-blocking descriptor, as gofer/net/protocol.h describes it.

// Starts a connection without waiting for it. IPv4 is given as ::ffff:a.b.c.d, and the port in host order.
// Gives a stream, or -EACCES if the policy refuses.
MUST_CHECK int net_client_connect(struct net_client *client, const struct in6_addr *address, uint16_t port);
// Gives a stream to one of network.sockets, which is connected already, or the host's errno.
MUST_CHECK int net_client_connect_socket(struct net_client *client, uint32_t index);

// Gives a descriptor that gets a byte whenever a connection to a published port waits.
MUST_CHECK int net_client_listen(struct net_client *client);
// Gives a stream that is connected already, and the port inside that it is for; -EAGAIN if none waits.
MUST_CHECK int net_client_accept(struct net_client *client, uint16_t *port);

// Adds the content of an enum trust_file to `out`.
MUST_CHECK int net_client_read_trust(struct net_client *client, uint32_t file, struct buffer *out);

// ---- For a container. Each is the operation of gofer/net/protocol.h.

MUST_CHECK int net_client_describe(struct net_client *client, struct network_layout *out);
MUST_CHECK int net_client_route(struct net_client *client, const struct ip_endpoint *target,
				struct ip_address *source);
// Gives a stream, and completes `source`.
MUST_CHECK int net_client_connect_shared(struct net_client *client, struct ip_endpoint *source,
					 const struct ip_endpoint *target);
// Gives the port's channel, and completes `endpoint`.
MUST_CHECK int net_client_bind(struct net_client *client, struct ip_endpoint *endpoint, unsigned flags,
			       uint64_t *handle);
MUST_CHECK int net_client_listen_shared(struct net_client *client, uint64_t handle, int backlog);
