#include "sentry/net/inet.h"

#include <errno.h>
#include <string.h>

#include "sentry/net/interfaces.h"
#include "sentry/net/limits.h"
#include "sentry/net/shared.h"
#include "sentry/task/credentials.h"

// Programs older than scope ids pass a struct sockaddr_in6 without one.
#define SHORTEST_IPV6_NAME offsetof(struct sockaddr_in6, sin6_scope_id)

static const struct ip_address any_ipv6 = {{0}};
static const struct ip_address any_ipv4 = {{[10] = 0xff, 0xff}};
static const struct ip_address loopback_ipv6 = {{[15] = 1}};
static const struct ip_address loopback_ipv4 = {{[10] = 0xff, 0xff, 127, 0, 0, 1}};

static struct hash_table ports;

static bool is_multicast(const struct ip_address *address)
{
	return address_is_ipv4(address) ? address->bytes[12] >> 4 == 0xe : address->bytes[0] == 0xff;
}

void *inet_new(size_t size, const struct socket_ops *ops, int family, int type, int protocol)
{
	struct inet_socket *socket = socket_new(size, ops, family, type, protocol);
	if (socket)
		socket->local.address = socket->remote.address = socket->bound_address =
			family == AF_INET ? any_ipv4 : any_ipv6;
	return socket;
}

int inet_parse_name(const struct inet_socket *socket, const struct socket_name *name, struct ip_endpoint *out)
{
	// A UDP socket of IPv6 also takes the names of IPv4.
	bool as_ipv4 = socket->socket.family == AF_INET ||
		       (socket->socket.type == SOCK_DGRAM && name->family == AF_INET);
	if (name->length < (as_ipv4 ? sizeof(name->ipv4) : SHORTEST_IPV6_NAME))
		return -EINVAL;
	if (name->family != (as_ipv4 ? AF_INET : AF_INET6))
		return -EAFNOSUPPORT;
	if (as_ipv4)
		out->address = address_from_ipv4(&name->ipv4.sin_addr);
	else
		memcpy(&out->address, &name->ipv6.sin6_addr, sizeof(out->address));
	out->port = ntohs(name->ipv4.sin_port);
	return 0;
}

struct socket_name inet_format_name(int family, const struct ip_endpoint *endpoint)
{
	struct socket_name name = {.bytes = {0},
				   .length = family == AF_INET ? sizeof(name.ipv4) : sizeof(name.ipv6)};
	name.family = family;
	name.ipv4.sin_port = htons(endpoint->port);
	if (family == AF_INET)
		memcpy(&name.ipv4.sin_addr, &endpoint->address.bytes[12], sizeof(name.ipv4.sin_addr));
	else
		memcpy(&name.ipv6.sin6_addr, &endpoint->address, sizeof(name.ipv6.sin6_addr));
	return name;
}

// Whether the socket's own address is `address`, or a wildcard that stands for it.
static bool covers(const struct inet_socket *socket, const struct ip_address *address)
{
	const struct ip_address *own = &socket->local.address;
	if (address_equal(own, &any_ipv6))
		return !address_is_ipv4(address) || !socket_option(&socket->socket, OPTION_IPV6_ONLY);
	return address_equal(own, &any_ipv4) ? address_is_ipv4(address) : address_equal(own, address);
}

int inet_route(const struct inet_socket *socket, struct ip_address *destination, struct ip_address *source)
{
	bool ipv4 = address_is_ipv4(destination);
	const struct ip_address *own = &socket->local.address;
	bool has_address = !address_is_unspecified(own);
	if (has_address ? address_is_ipv4(own) != ipv4 : !covers(socket, destination))
		return -ENETUNREACH;
	if (address_is_unspecified(destination))
		*destination = ipv4 ? loopback_ipv4 : loopback_ipv6;
	if (is_multicast(destination))
		return -ENETUNREACH;

	const struct interface *inside = interface_owning(destination);
	if (!inside && shared_reaches(destination)) {
		*source = *own;
		return ROUTE_SHARED;
	}
	const struct interface *interface = inside ? inside : interface_outward();
	if (!interface)
		return -ENETUNREACH;
	const struct interface_address *first = interface_first_address(interface, ipv4);
	if (has_address)
		*source = *own;
	else if (first && !address_is_loopback(destination))
		*source = inside ? *destination : first->address;
	else
		*source = ipv4 ? loopback_ipv4 : loopback_ipv6;
	return inside ? ROUTE_INSIDE : ROUTE_OUTSIDE;
}

static uint64_t port_hash(int protocol, uint16_t port)
{
	return hash_u64((uint64_t)protocol << 16 | port);
}

static bool has_port(const struct inet_socket *socket, int protocol, uint16_t port)
{
	return socket->socket.protocol == protocol && socket->local.port == port;
}

static bool may_share(const struct socket *socket, const struct socket *other)
{
	if (socket_option(socket, OPTION_REUSE_PORT) && socket_option(other, OPTION_REUSE_PORT) &&
	    socket->owner == other->owner)
		return true;
	return socket_option(socket, OPTION_REUSE_ADDRESS) && socket_option(other, OPTION_REUSE_ADDRESS) &&
	       !other->listening;
}

bool inet_port_is_taken(const struct inet_socket *socket)
{
	int protocol = socket->socket.protocol;
	hash_for_each_match(other, &ports, port_hash(protocol, socket->local.port), struct inet_socket,
			    by_port) {
		if (other == socket || !has_port(other, protocol, socket->local.port))
			continue;
		bool overlap = covers(socket, &other->local.address) || covers(other, &socket->local.address);
		if (overlap && !may_share(&socket->socket, &other->socket))
			return true;
	}
	return false;
}

static void hold_port(struct inet_socket *socket, uint16_t port)
{
	socket->local.port = port;
	socket->holds_port = true;
	hash_insert(&ports, &socket->by_port, port_hash(socket->socket.protocol, port));
}

bool inet_ensure_port(struct inet_socket *socket)
{
	// Ports are handed out in turn, so that one that was just freed is the last to come again.
	static uint64_t next;
	if (socket->local.port)
		return true;
	if (!next)
		next = clock_now();
	for (int tries = 0; tries < FREE_PORTS; tries++) {
		uint16_t port = FIRST_FREE_PORT + next++ % FREE_PORTS;
		if (!hash_next_match(&ports, NULL, port_hash(socket->socket.protocol, port))) {
			hold_port(socket, port);
			return true;
		}
	}
	return false;
}

int inet_ensure_open_port(struct inet_socket *socket)
{
	struct ip_endpoint wanted = {socket->bound_address, socket->local.port};
	if (!shared_would_bind(socket, &wanted.address))
		return inet_ensure_port(socket) ? 0 : -EADDRINUSE;
	int error = shared_is_bound(socket) ? 0 : shared_bind(socket, &wanted);
	if (!error && !socket->local.port)
		hold_port(socket, wanted.port);
	return error == -EALREADY ? 0 : error;
}

void inet_release_port(struct inet_socket *socket)
{
	shared_unbind(socket);
	if (socket->holds_port)
		hash_remove(&ports, &socket->by_port);
	socket->holds_port = false;
	socket->local.port = 0;
}

void inet_disconnect(struct inet_socket *socket)
{
	socket->remote = (struct ip_endpoint){socket->socket.family == AF_INET ? any_ipv4 : any_ipv6, 0};
	socket->local.address = socket->bound_address;
	if (!socket->port_chosen)
		inet_release_port(socket);
}

static int parse_own_name(const struct inet_socket *socket, struct socket_name name, struct ip_endpoint *out)
{
	int family = socket->socket.family;
	// Old programs leave the family of a wildcard out.
	if (family == AF_INET && name.family == AF_UNSPEC && name.ipv4.sin_addr.s_addr == INADDR_ANY)
		name.family = AF_INET;
	if (family == AF_INET6 && name.length < SHORTEST_IPV6_NAME)
		return -EINVAL;
	int error = inet_parse_name(socket, &name, out);
	if (error)
		return error;
	if (name.family != family)
		return -EAFNOSUPPORT;
	if (family == AF_INET6 && address_is_ipv4(&out->address) &&
	    socket_option(&socket->socket, OPTION_IPV6_ONLY))
		return -EINVAL;
	// What is shared is the host's to judge.
	bool is_own = address_is_unspecified(&out->address) || interface_owning(&out->address) ||
		      shared_would_bind(socket, &out->address);
	return is_own || socket_option(&socket->socket, OPTION_IPV4_FREE_BIND) ? 0 : -EADDRNOTAVAIL;
}

int inet_bind(struct socket *socket, struct task *task, const struct socket_name *name)
{
	struct inet_socket *self = inet_of(socket);
	struct ip_endpoint wanted;
	int error = parse_own_name(self, *name, &wanted);
	if (error)
		return error;
	if (wanted.port && wanted.port < interfaces_first_open_port() &&
	    !task_capable(task, CAP_NET_BIND_SERVICE))
		return -EACCES;
	if (self->local.port)
		return -EINVAL;

	struct ip_endpoint unbound = self->local;
	self->local = wanted;
	bool is_chosen = wanted.port, is_taken = is_chosen && inet_port_is_taken(self);
	self->local = unbound;
	if (is_taken)
		return -EADDRINUSE;
	error = shared_would_bind(self, &wanted.address) ? shared_bind(self, &wanted) : 0;
	if (error)
		return error == -EALREADY ? -EINVAL : error;
	if (wanted.port)
		hold_port(self, wanted.port);
	else if (!inet_ensure_port(self))
		return -EADDRINUSE;
	self->local.address = self->bound_address = wanted.address;
	self->port_chosen = is_chosen;
	return 0;
}

// How closely a socket matches, or 0 if it does not. The low half spreads sources over the sockets that share
// a port with SO_REUSEPORT.
static uint64_t rank(const struct inet_socket *socket, const struct ip_endpoint *source,
		     const struct ip_endpoint *destination)
{
	if (!covers(socket, &destination->address))
		return 0;
	if (socket->socket.type == SOCK_STREAM && !socket->socket.listening)
		return 0;
	bool connected = socket->remote.port;
	if (connected && !endpoint_equal(&socket->remote, source))
		return 0;
	// A peer counts for most, then an address, then being of IPv4 alone.
	uint64_t closeness = 1 + (connected ? 4 : 0) +
			     (address_is_unspecified(&socket->local.address) ? 0 : 2) +
			     (socket->socket.family == AF_INET ? 1 : 0);
	uint32_t share = socket_option(&socket->socket, OPTION_REUSE_PORT)
				 ? hash_u64((uintptr_t)socket ^ (uint64_t)source->port << 48)
				 : 0;
	return closeness << 32 | share;
}

struct inet_socket *inet_find(int protocol, const struct ip_endpoint *source,
			      const struct ip_endpoint *destination)
{
	struct inet_socket *best = NULL;
	uint64_t best_rank = 0;
	hash_for_each_match(socket, &ports, port_hash(protocol, destination->port), struct inet_socket,
			    by_port) {
		uint64_t own_rank =
			has_port(socket, protocol, destination->port) ? rank(socket, source, destination) : 0;
		if (own_rank > best_rank) {
			best = socket;
			best_rank = own_rank;
		}
	}
	return best;
}

bool inet_is_bound_at(int protocol, const struct ip_endpoint *endpoint)
{
	hash_for_each_match(socket, &ports, port_hash(protocol, endpoint->port), struct inet_socket,
			    by_port) {
		if (has_port(socket, protocol, endpoint->port) && covers(socket, &endpoint->address))
			return true;
	}
	return false;
}
