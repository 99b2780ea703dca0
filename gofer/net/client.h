// The Sentry's calls to the net gofer, for use in fibers. The gofer applies the policy; nothing here does.
// Each call sleeps, uninterruptibly, and gives -EIO if the gofer is gone.
#pragma once

#include <netinet/in.h>

#include "base/macros.h"

struct net_client;

// Takes over `fd`, and makes no call yet. NULL if there is no memory.
MUST_CHECK struct net_client *net_client_create(int fd);

// Gives the made-up address, in 198.18.0.0/15, that stands for `name` for the rest of the run. -ENOENT for a
// name that is malformed, not allowed or unknown upstream; any other errno is a failure of the server.
MUST_CHECK int net_client_resolve(struct net_client *client, const char *name, struct in_addr *out);

// Starts a connection without waiting for it. IPv4 is given as ::ffff:a.b.c.d, and the port in host order.
// Gives -EACCES if the policy refuses, or a non-blocking stream descriptor. Its first four bytes are the
// int32_t result of dialling, 0 or a negative errno; the rest are the peer's. shutdown(SHUT_WR) passes on the
// end of the data.
MUST_CHECK int net_client_connect(struct net_client *client, const struct in6_addr *address, uint16_t port);
