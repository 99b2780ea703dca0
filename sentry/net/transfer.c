// Sending and receiving on any kind of socket: the waiting, and what the flags ask of it.
#include <errno.h>

#include "base/alloc.h"
#include "sentry/net/rights.h"
#include "sentry/net/socket.h"
#include "sentry/net/unix.h"
#include "sentry/task/signal.h"

static int wait_for_room(struct socket *socket, struct message *message, nanos deadline)
{
	struct task *task = message->io->task;
	SCOPED_SOCKET struct socket *congested = TAKE(message->congested);
	SCOPED_WAITER struct waiter waiter = {.events = WAIT_ANY, .task = task};
	if (congested)
		wait_queue_add(&congested->datagrams.room, &waiter);
	return socket_wait(socket, task, POLLOUT, deadline);
}

// Gives 0 once everything has been sent.
static long send_all(struct socket *socket, struct message *message)
{
	nanos deadline = socket_deadline(socket, socket->options.send_timeout, message->flags);
	for (;;) {
		long result = socket->ops->send(socket, message);
		if (result >= 0) {
			message->moved += result;
			if (socket->type != SOCK_STREAM || !io_left(message->io))
				return 0;
			continue;
		}
		if (result == -EAGAIN)
			result = wait_for_room(socket, message, deadline);
		if (result)
			return result;
	}
}

long socket_send(struct socket *socket, struct message *message)
{
	long error = socket->family == AF_UNIX ? unix_read_control(message) : 0;
	if (!error)
		error = send_all(socket, message);
	rights_discard(TAKE(message->rights));
	rights_sweep();
	if (message->moved)
		return (long)message->moved;
	if (error == -EPIPE && socket->type == SOCK_STREAM && !(message->flags & MSG_NOSIGNAL))
		signal_raise(message->io->task, SIGPIPE);
	return error;
}

// Gives 0 once it has all that it is going to get.
static long receive_enough(struct socket *socket, struct message *message)
{
	size_t wanted = io_left(message->io);
	size_t enough =
		message->flags & MSG_WAITALL ? wanted : (size_t)socket_option(socket, OPTION_LOW_WATER);
	bool never_waits = message->flags & (MSG_OOB | MSG_ERRQUEUE);
	nanos deadline =
		never_waits ? 0 : socket_deadline(socket, socket->options.receive_timeout, message->flags);
	for (;;) {
		long result = socket->ops->receive(socket, message);
		if (result >= 0) {
			message->moved += result;
			if (!result || socket->type != SOCK_STREAM || message->complete ||
			    !io_left(message->io))
				return 0;
			continue;
		}
		if (result == -EAGAIN && message->moved < max_size(enough, 1))
			result = socket_wait(socket, message->io->task, POLLIN, deadline);
		if (result)
			return result;
	}
}

long socket_receive(struct socket *socket, struct message *message)
{
	long error = receive_enough(socket, message);
	rights_sweep();
	return message->moved ? (long)message->moved : error;
}
