// The DNS server at the address in the sandbox's resolv.conf. No byte of a query leaves but the name, which
// goes to the net gofer; without a gofer no name exists. Each query or connection is served by a fiber of its
// own, so a slow lookup holds up nobody's send.
#pragma once

#include "sentry/net/socket.h"

bool resolver_is_at(const struct ip_endpoint *endpoint);
// Each takes over its argument, and does not sleep.
void resolver_serve_datagram(struct datagram *query);
void resolver_serve_stream(struct socket *connection);
