// Whole messages that wait to be read from a socket. Nothing here sleeps.
#pragma once

#include "base/clock.h"
#include "base/list.h"
#include "policy/address.h"
#include "sentry/net/message.h"
#include "sentry/task/wait.h"

struct socket;

// What the headers of a UDP packet would say.
struct packet_header {
	struct ip_endpoint source, destination;
	int protocol, hops, traffic_class;
};

struct datagram {
	struct list_node link;
	struct socket_name from;
	nanos arrival;
	struct ucred sender;         // on a Unix socket
	struct rights *rights;       // the same
	struct packet_header header; // on a UDP socket
	size_t length;
	char data[];
};

// Zeroed means empty.
struct datagram_queue {
	struct list list;
	size_t count;
	size_t load;            // what it counts for against a buffer's size
	struct wait_queue room; // senders that wait for it to shrink
};

// Takes all that is left of `io`: 0, -EFAULT or -ENOBUFS.
MUST_CHECK int datagram_from_io(struct io *io, struct datagram **out);
// NULL if there is no memory.
MUST_CHECK struct datagram *datagram_from_bytes(const void *data, size_t size);
// For one that is on no queue. Takes NULL.
void datagram_free(struct datagram *datagram);

static inline void datagram_release(struct datagram **datagram)
{
	datagram_free(*datagram);
}
#define SCOPED_DATAGRAM __attribute__((cleanup(datagram_release)))

// Takes over the datagram.
void datagram_queue_add(struct datagram_queue *queue, struct datagram *datagram);
void datagram_queue_clear(struct datagram_queue *queue);
// Whether it has reached `limit`, or what the sandbox can spare of that.
bool datagram_queue_is_full(const struct datagram_queue *queue, size_t limit);

// Hands the first datagram of one of the socket's queues to a receiver, or gives -EAGAIN. `describe` adds the
// ancillary data that the kind of socket has, and may be NULL.
MUST_CHECK long datagram_receive(struct socket *socket, struct datagram_queue *queue, struct message *message,
				 void (*describe)(struct socket *, const struct datagram *,
						  struct message *));
