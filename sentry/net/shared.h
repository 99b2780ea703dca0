// A container's share of its engine's network. The net gofer holds a real port for each socket here that has
// one, so ports are the namespace's to give out, and it relays whatever no socket inside the sandbox takes.
#pragma once

#include "sentry/net/inet.h"

// Whether what is sent to this address can leave, with no rule asked.
bool shared_reaches(const struct ip_address *destination);
// Whether this socket, bound to this address, would take a port of the namespace's.
bool shared_would_bind(const struct inet_socket *socket, const struct ip_address *address);

static inline bool shared_is_bound(const struct inet_socket *socket)
{
	return socket->shared.channel.generation;
}

// Has the gofer take the port, or any if that is 0, and completes `endpoint`. -EALREADY if another thread has
// given the socket a port meanwhile. Sleeps.
MUST_CHECK int shared_bind(struct inet_socket *socket, struct ip_endpoint *endpoint);
// Each does nothing if it is not bound.
void shared_unbind(struct inet_socket *socket);
void shared_option_changed(struct inet_socket *socket, enum option option);

// Sleeps.
MUST_CHECK int shared_listen(struct inet_socket *socket);
// Moves the connections that the gofer has accepted into the backlog, as far as there is room.
void shared_admit(struct socket *listener);

// 0, or -EAGAIN until the socket is woken.
MUST_CHECK int shared_send(struct inet_socket *socket, const struct packet_header *header,
			   const struct datagram *datagram);
