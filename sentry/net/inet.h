// What TCP and UDP share: addresses, routes and ports. An IPv4 address is held in its IPv6 form whatever the
// socket's family, so that a dual-stack socket is no special case.
#pragma once

#include "sentry/net/socket.h"

struct inet_socket {
	struct socket socket;
	struct ip_endpoint local, remote; // a port of 0 for none
	struct ip_address bound_address;  // what `local` had before a connect narrowed it
	struct hash_node by_port;
	bool holds_port;  // an accepted connection only borrows its listener's
	bool port_chosen; // by the workload, so it outlasts a disconnect
	struct shared_port {
		struct host_watch channel; // started while the net gofer holds the port too (shared.h)
		uint64_t handle;
		bool is_congested;
	} shared;
};

static inline struct inet_socket *inet_of(struct socket *socket)
{
	return container_of(socket, struct inet_socket, socket);
}

// As socket_new.
MUST_CHECK void *inet_new(size_t size, const struct socket_ops *ops, int family, int type, int protocol);

MUST_CHECK int inet_parse_name(const struct inet_socket *socket, const struct socket_name *name,
			       struct ip_endpoint *out);
struct socket_name inet_format_name(int family, const struct ip_endpoint *endpoint);

enum route {
	ROUTE_INSIDE,
	ROUTE_OUTSIDE, // as the policy allows
	ROUTE_SHARED,  // a container's; the source is a wildcard if it is the host's to choose
};

// Gives the route or a negative errno, and the address that the socket would send from. An unspecified
// destination becomes the loopback.
MUST_CHECK int inet_route(const struct inet_socket *socket, struct ip_address *destination,
			  struct ip_address *source);

MUST_CHECK int inet_bind(struct socket *socket, struct task *task, const struct socket_name *name);
// Gives it a free port, unless it has one. False if there is none.
MUST_CHECK bool inet_ensure_port(struct inet_socket *socket);
// The same for one that others are to reach, where a container's gofer must hold the port too. Sleeps.
MUST_CHECK int inet_ensure_open_port(struct inet_socket *socket);
// Whether another socket has the same address and port, and the two may not share them.
bool inet_port_is_taken(const struct inet_socket *socket);
void inet_release_port(struct inet_socket *socket);
// Forgets its peer, and the address and port that connecting picked.
void inet_disconnect(struct inet_socket *socket);

// The TCP listener or the UDP socket that gets what `source` sends to `destination`, or NULL.
struct inet_socket *inet_find(int protocol, const struct ip_endpoint *source,
			      const struct ip_endpoint *destination);
// Whether any socket is bound there, even one that takes nothing.
bool inet_is_bound_at(int protocol, const struct ip_endpoint *endpoint);
