// What every kind of socket has, and the operations that each kind provides. There are no packets: a send
// puts its bytes straight into the queue of the socket that receives them. A kind's struct starts with
// `struct socket`. Its sends and receives give -EAGAIN; the functions here do the waiting.
#pragma once

#include <poll.h>

#include "sentry/net/datagram.h"
#include "sentry/net/options.h"
#include "sentry/net/stream.h"
#include "sentry/vfs/file.h"

struct socket_ops {
	int (*bind)(struct socket *socket, struct task *task, const struct socket_name *name);
	// Does its own waiting.
	int (*connect)(struct socket *socket, struct task *task, const struct socket_name *name);
	// Optional: checks that it may listen, and gets ready to.
	int (*listen)(struct socket *socket, struct task *task);
	// Called when a listener's backlog has gained room.
	void (*backlog_eased)(struct socket *listener);
	int (*name)(struct socket *socket, bool of_peer, struct socket_name *out);
	// Each gives the count. On a stream they are called again until the message is done; a receive then
	// gives 0 at the end of the data, and neither uses up the socket's error once something has moved.
	long (*send)(struct socket *socket, struct message *message);
	long (*receive)(struct socket *socket, struct message *message);
	int (*shutdown)(struct socket *socket, bool reading, bool writing);
	uint32_t (*poll)(struct socket *socket);
	// Optional: the bytes sent that still wait on this side, for SIOCOUTQ.
	size_t (*unsent)(struct socket *socket);
	// Optional: the bytes that wait to be read, if they are not in its own queues.
	size_t (*unread)(const struct socket *socket);
	// Optional.
	void (*option_changed)(struct socket *socket, enum option option);
	// Cuts its ties to other sockets. Its input is discarded afterwards. Sleeps only if it has a file.
	void (*close)(struct socket *socket);
};

struct socket {
	struct ref ref; // its file or listener holds one; other references keep only the struct
	const struct socket_ops *ops;
	int family, type, protocol;
	uid_t owner;
	struct file *file; // NULL until it is accepted, and once it is closed
	struct list_node link;
	struct wait_queue queue;
	struct socket_options options;
	int error;     // a negative errno that is yet to be reported, or 0
	bool accepted; // it has, or had, a file
	bool read_shut, write_shut, closed;

	struct stream stream;
	struct datagram_queue datagrams;

	bool listening;
	struct list backlog; // connections that are yet to be accepted
	size_t backlog_length, backlog_limit;
	struct list_node backlog_link;

	// For the collection of cycles (rights.h).
	struct list held_rights;
	struct list_node flight_link;
	uint32_t times_in_flight, times_held_by_suspects;
};

// ---- For the syscalls. Those that take a task may sleep.

// `type` may have SOCK_NONBLOCK in it.
MUST_CHECK int socket_open(struct task *task, int family, int type, int protocol, struct file **out);
MUST_CHECK int socket_open_pair(struct task *task, int family, int type, int protocol, struct file **first,
				struct file **second);
// NULL for another kind of file.
struct socket *socket_of_file(const struct file *file);
MUST_CHECK int socket_listen(struct socket *socket, struct task *task, int backlog);
MUST_CHECK int socket_accept(struct socket *listener, struct task *task, int flags, struct file **out,
			     struct socket_name *peer);
MUST_CHECK long socket_send(struct socket *socket, struct message *message);
MUST_CHECK long socket_receive(struct socket *socket, struct message *message);

// ---- For the kinds of socket.

// A zeroed struct of `size` bytes with one reference, or NULL.
MUST_CHECK void *socket_new(size_t size, const struct socket_ops *ops, int family, int type, int protocol);
struct socket *socket_get(struct socket *socket);
// Takes NULL. Never sleeps.
void socket_put(struct socket *socket);
// Ends it, and drops its owner's reference.
void socket_close(struct socket *socket);

static inline void socket_release(struct socket **socket)
{
	socket_put(*socket);
}
#define SCOPED_SOCKET __attribute__((cleanup(socket_release)))

// Every socket that is not closed, by `link`.
const struct list *sockets_all(void);
// Its inode number, or 0.
uint64_t socket_number(const struct socket *socket);

static inline int socket_option(const struct socket *socket, enum option option)
{
	return socket->options.values[option];
}

static inline bool socket_is_inet(const struct socket *socket)
{
	return socket->family == AF_INET || socket->family == AF_INET6;
}

static inline bool socket_backlog_is_full(const struct socket *listener)
{
	return listener->backlog_length > listener->backlog_limit;
}

// Takes over the reference to `connection`.
void socket_offer(struct socket *listener, struct socket *connection);
// Closes the connections that were not accepted.
void socket_stop_listening(struct socket *listener);
void socket_discard_input(struct socket *socket);

int socket_take_error(struct socket *socket);
void socket_wake(struct socket *socket, uint32_t events);
// The POLL* bits that its error and its shutdowns stand for.
uint32_t socket_poll_state(const struct socket *socket);

#define POLL_READABLE (POLLIN | POLLRDNORM)
#define POLL_WRITABLE (POLLOUT | POLLWRNORM)

// How long a call with these MSG_* flags may wait, given one of the socket's two timeouts; 0 for not at all.
nanos socket_deadline(const struct socket *socket, nanos timeout, int flags);
// Sleeps on a socket's queue: 0 when woken, -EAGAIN at the deadline, or what a signal makes the call return.
MUST_CHECK int socket_wait(struct socket *socket, struct task *task, uint32_t events, nanos deadline);
