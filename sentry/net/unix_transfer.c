// Sending and receiving on Unix sockets. What a sender has queued counts against its own SO_SNDBUF.
#include <errno.h>

#include "base/alloc.h"
#include "sentry/net/budget.h"
#include "sentry/net/rights.h"
#include "sentry/net/unix.h"
#include "sentry/task/task.h"

// The datagrams that strangers may queue on one socket: max_dgram_qlen, as systemd sets it.
#define DATAGRAM_QUEUE_LIMIT 512
// The part of SO_SNDBUF that no datagram may fill.
#define DATAGRAM_RESERVE 32

static bool may_claim(const struct task *task, struct ucred claim)
{
	const struct credentials *own = task->credentials;
	bool own_uid = claim.uid == own->uid || claim.uid == own->euid || claim.uid == own->suid;
	bool own_gid = claim.gid == own->gid || claim.gid == own->egid || claim.gid == own->sgid;
	return (claim.pid == task->process->pid || task_capable(task, CAP_SYS_ADMIN)) &&
	       (own_uid || task_capable(task, CAP_SETUID)) && (own_gid || task_capable(task, CAP_SETGID));
}

static int read_credentials(struct message *message, struct cursor data)
{
	struct ucred claim;
	cursor_copy(&data, &claim, sizeof(claim));
	if (!cursor_finished(&data) || claim.uid == (uid_t)-1 || claim.gid == (gid_t)-1)
		return -EINVAL;
	if (!may_claim(message->io->task, claim))
		return -EPERM;
	if (!task_find(claim.pid))
		return -ESRCH;
	message->sender = claim;
	return 0;
}

int unix_read_control(struct message *message)
{
	struct control_item item;
	int result;
	while ((result = control_next(&message->control, &item)) > 0) {
		if (item.level != SOL_SOCKET)
			continue;
		if (item.type == SCM_RIGHTS)
			result = rights_add(&message->rights, message->io->task, item.data);
		else
			result =
				item.type == SCM_CREDENTIALS ? read_credentials(message, item.data) : -EINVAL;
		if (result)
			break;
	}
	return result;
}

// Names the sender if either end asks for that, or may yet: a connection that is not accepted cannot have.
static void add_sender(const struct socket *socket, const struct socket *receiver, struct message *message)
{
	const struct task *task = message->io->task;
	bool wanted = socket_option(socket, OPTION_PASS_CREDENTIALS) ||
		      socket_option(receiver, OPTION_PASS_CREDENTIALS) || !receiver->accepted;
	if (wanted && !message->sender.pid)
		message->sender =
			(struct ucred){task->process->pid, task->credentials->uid, task->credentials->gid};
}

static size_t send_limit(const struct socket *socket)
{
	return budget_limit(socket_option(socket, OPTION_SEND_BUFFER));
}

size_t unix_unsent(struct socket *socket)
{
	const struct unix_socket *peer = unix_of(socket)->peer;
	return peer ? stream_load(&peer->socket.stream) + peer->socket.datagrams.load : 0;
}

// Whether `target` lacks room for another datagram from `sender`.
static bool is_congested(const struct unix_socket *sender, const struct unix_socket *target)
{
	const struct datagram_queue *queue = &target->socket.datagrams;
	if (target->peer == sender)
		return datagram_queue_is_full(queue, socket_option(&sender->socket, OPTION_SEND_BUFFER));
	// Many may send here, so no one sender's buffer is the measure.
	return queue->count >= DATAGRAM_QUEUE_LIMIT || datagram_queue_is_full(queue, MIB);
}

static bool is_writable(struct socket *socket)
{
	const struct unix_socket *self = unix_of(socket);
	if (self->peer && self->peer->peer != self)
		return !is_congested(self, self->peer);
	return !socket->listening && unix_unsent(socket) <= send_limit(socket) / 4;
}

static void wake_clients(struct socket *socket)
{
	list_for_each(client, &unix_of(socket)->clients, struct unix_socket, client_link)
		if (is_writable(&client->socket))
			socket_wake(&client->socket, POLL_WRITABLE);
}

uint32_t unix_poll(struct socket *socket)
{
	uint32_t events = socket_poll_state(socket) | stream_poll(socket, 1);
	if (socket->datagrams.count || socket->backlog_length)
		events |= POLL_READABLE;
	if (socket->type != SOCK_DGRAM && !unix_of(socket)->peer && !socket->listening)
		events |= POLLHUP;
	return is_writable(socket) ? events | POLL_WRITABLE | POLLWRBAND : events;
}

long unix_stream_send(struct socket *socket, struct message *message)
{
	struct unix_socket *peer = unix_of(socket)->peer;
	if (message->flags & MSG_OOB && !io_left(message->io))
		return -EOPNOTSUPP;
	if (message->name.length)
		return peer ? -EISCONN : -EOPNOTSUPP;
	if (!peer)
		return -ENOTCONN;
	if (socket->write_shut || peer->socket.read_shut)
		return -EPIPE;
	if (!io_left(message->io))
		return 0;
	size_t load = unix_unsent(socket), limit = send_limit(socket);
	if (load >= limit)
		return -EAGAIN;
	add_sender(socket, &peer->socket, message);
	return stream_send(&peer->socket, message, limit - load, false);
}

long unix_stream_receive(struct socket *socket, struct message *message)
{
	const struct unix_socket *peer = unix_of(socket)->peer;
	if (!peer)
		return -EINVAL;
	if (message->flags & MSG_OOB)
		return stream_receive_urgent(socket, message);
	long result = stream_receive(socket, message, false);
	if (result > 0) {
		if (peer->name.length > sizeof(peer->name.family))
			message->name = peer->name;
		if (!(message->flags & MSG_PEEK))
			wake_clients(socket);
	}
	if (result != -EAGAIN)
		return result;
	if (socket->error)
		return message->moved ? 0 : socket_take_error(socket);
	return socket->read_shut ? 0 : -EAGAIN;
}

static int find_target(struct socket *socket, struct message *message, struct socket **out)
{
	struct unix_socket *self = unix_of(socket);
	if (socket->type == SOCK_DGRAM) {
		int error = unix_name_for_credentials(self);
		if (error)
			return error;
		if (message->name.length)
			return unix_find(message->io->task, &message->name, socket->type, out);
	}
	if (!self->peer)
		return -ENOTCONN;
	*out = socket_get(&self->peer->socket);
	return 0;
}

static int check_sender(struct socket *socket, const struct message *message)
{
	if (socket->error)
		return socket_take_error(socket);
	if (socket->type == SOCK_SEQPACKET && !unix_of(socket)->peer)
		return -ENOTCONN;
	if (message->flags & MSG_OOB)
		return -EOPNOTSUPP;
	if (io_left(message->io) + DATAGRAM_RESERVE > (size_t)socket_option(socket, OPTION_SEND_BUFFER))
		return -EMSGSIZE;
	return socket->write_shut ? -EPIPE : 0;
}

static int check_target(struct unix_socket *self, struct unix_socket *target)
{
	if (target->socket.closed) {
		if (self->peer == target) {
			unix_set_peer(self, NULL);
			socket_discard_input(&self->socket);
		}
		return -ECONNREFUSED;
	}
	if (!unix_may_send(self, target))
		return -EPERM;
	return target->socket.read_shut ? -EPIPE : 0;
}

long unix_datagram_send(struct socket *socket, struct message *message)
{
	struct unix_socket *self = unix_of(socket);
	SCOPED_SOCKET struct socket *target = NULL;
	int error = check_sender(socket, message);
	if (!error)
		error = find_target(socket, message, &target);
	if (!error)
		error = check_target(self, unix_of(target));
	if (error)
		return error;
	if (is_congested(self, unix_of(target))) {
		message->congested = TAKE(target);
		return -EAGAIN;
	}

	struct datagram *datagram;
	error = datagram_from_io(message->io, &datagram);
	if (error)
		return error;
	add_sender(socket, target, message);
	datagram->sender = message->sender;
	datagram->rights = TAKE(message->rights);
	rights_hold(datagram->rights, target);
	if (self->name.length > sizeof(self->name.family))
		datagram->from = self->name;
	datagram_queue_add(&target->datagrams, datagram);
	socket_wake(target, POLL_READABLE);
	return (long)datagram->length;
}

static void describe_datagram(struct socket *socket, const struct datagram *datagram, struct message *message)
{
	if (socket_option(socket, OPTION_PASS_CREDENTIALS))
		message_add_sender(message, datagram->sender);
	if (datagram->rights)
		rights_deliver(datagram->rights, message);
}

long unix_datagram_receive(struct socket *socket, struct message *message)
{
	if (socket->type == SOCK_SEQPACKET && !unix_of(socket)->peer)
		return -ENOTCONN;
	if (message->flags & MSG_OOB)
		return -EOPNOTSUPP;
	if (socket->error)
		return socket_take_error(socket);
	long result = datagram_receive(socket, &socket->datagrams, message, describe_datagram);
	if (result == -EAGAIN) {
		bool may_wait = socket_deadline(socket, NEVER, message->flags);
		return socket->read_shut && (may_wait || socket->type == SOCK_SEQPACKET) ? 0 : -EAGAIN;
	}
	wake_clients(socket);
	return result;
}
