#include "sentry/net/socket.h"

#include <errno.h>

#include "base/alloc.h"
#include "sentry/net/limits.h"
#include "sentry/net/socket_file.h"

#define SOCKET_LIMIT 131072

static struct list all_sockets;
static size_t socket_count;

void *socket_new(size_t size, const struct socket_ops *ops, int family, int type, int protocol)
{
	struct socket *socket = socket_count < SOCKET_LIMIT ? mem_alloc(size) : NULL;
	if (!socket)
		return NULL;
	socket->ref = REF_ONE;
	socket->ops = ops;
	socket->family = family;
	socket->type = type;
	socket->protocol = protocol;
	options_init(&socket->options);
	list_append(&all_sockets, &socket->link);
	socket_count++;
	return socket;
}

struct socket *socket_get(struct socket *socket)
{
	ref_get(&socket->ref);
	return socket;
}

void socket_put(struct socket *socket)
{
	if (!socket || !ref_put(&socket->ref))
		return;
	socket_count--;
	mem_free(socket);
}

void socket_close(struct socket *socket)
{
	socket->closed = true;
	socket->file = NULL;
	list_remove(&socket->link);
	socket_stop_listening(socket);
	socket->ops->close(socket);
	socket_discard_input(socket);
	socket_wake(socket, POLLHUP);
	socket_put(socket);
}

const struct list *sockets_all(void)
{
	return &all_sockets;
}

uint64_t socket_number(const struct socket *socket)
{
	return socket->file ? file_inode(socket->file)->attributes.number : 0;
}

int socket_listen(struct socket *socket, struct task *task, int backlog)
{
	int error = socket->ops->listen ? socket->ops->listen(socket, task) : -EOPNOTSUPP;
	if (error)
		return error;
	socket->listening = true;
	socket->backlog_limit = min_size((unsigned)backlog, BACKLOG_LIMIT);
	socket->ops->backlog_eased(socket);
	return 0;
}

void socket_offer(struct socket *listener, struct socket *connection)
{
	list_append(&listener->backlog, &connection->backlog_link);
	listener->backlog_length++;
	socket_wake(listener, POLL_READABLE);
}

static struct socket *take_connection(struct socket *listener)
{
	struct socket *connection = list_first(&listener->backlog, struct socket, backlog_link);
	list_remove(&connection->backlog_link);
	listener->backlog_length--;
	return connection;
}

void socket_stop_listening(struct socket *listener)
{
	listener->listening = false;
	while (listener->backlog_length)
		socket_close(take_connection(listener));
}

int socket_accept(struct socket *listener, struct task *task, int flags, struct file **out,
		  struct socket_name *peer)
{
	if (!listener->ops->listen)
		return -EOPNOTSUPP;
	nanos deadline = socket_deadline(listener, listener->options.receive_timeout, 0);
	while (!listener->backlog_length) {
		if (!listener->listening || (listener->read_shut && deadline))
			return -EINVAL;
		int error = socket_wait(listener, task, POLLIN, deadline);
		if (error)
			return error;
	}
	struct socket *connection = take_connection(listener);
	listener->ops->backlog_eased(listener);
	// A connection that has been reset meanwhile still says where it came from.
	connection->ops->name(connection, true, peer);
	return socket_file_create(connection, task, flags, out);
}

void socket_discard_input(struct socket *socket)
{
	stream_clear(&socket->stream);
	datagram_queue_clear(&socket->datagrams);
}

int socket_take_error(struct socket *socket)
{
	int error = socket->error;
	socket->error = 0;
	return error;
}

void socket_wake(struct socket *socket, uint32_t events)
{
	wait_queue_wake(&socket->queue, events);
}

uint32_t socket_poll_state(const struct socket *socket)
{
	return (socket->error ? POLLERR : 0) | (socket->read_shut ? POLL_READABLE | POLLRDHUP : 0) |
	       (socket->read_shut && socket->write_shut ? POLLHUP : 0);
}

nanos socket_deadline(const struct socket *socket, nanos timeout, int flags)
{
	if (!timeout || flags & MSG_DONTWAIT || file_is_nonblocking(socket->file))
		return 0;
	return timeout == NEVER ? NEVER : deadline_after(timeout);
}

int socket_wait(struct socket *socket, struct task *task, uint32_t events, nanos deadline)
{
	int error = deadline ? wait_on(task, &socket->queue, events, deadline) : -ETIMEDOUT;
	if (error == -ETIMEDOUT)
		return -EAGAIN;
	// A call with a timeout is not restarted, since it would wait for the whole of it again.
	return error && deadline != NEVER ? -EINTR : error;
}
