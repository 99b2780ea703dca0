// The life of a Unix socket: connecting, listening and ending.
#include "sentry/net/unix.h"

#include <errno.h>

#include "base/alloc.h"
#include "sentry/task/task.h"

static void set_identity(struct unix_socket *socket, pid_t pid, struct credentials *credentials)
{
	credentials_put(socket->identity.credentials);
	socket->identity = (struct unix_identity){pid, credentials ? credentials_get(credentials) : NULL};
}

static const struct unix_identity *identity_of(struct socket *socket)
{
	return socket->family == AF_UNIX && unix_of(socket)->identity.credentials ? &unix_of(socket)->identity
										  : NULL;
}

void unix_add_peer_credentials(struct socket *socket, struct buffer *value)
{
	const struct unix_identity *identity = identity_of(socket);
	struct ucred peer = {0, (uid_t)-1, (gid_t)-1};
	if (identity)
		peer = (struct ucred){identity->pid, identity->credentials->euid,
				      identity->credentials->egid};
	buffer_add(value, &peer, sizeof(peer));
}

int unix_add_peer_groups(struct socket *socket, struct buffer *value)
{
	const struct unix_identity *identity = identity_of(socket);
	if (!identity)
		return -ENODATA;
	buffer_add(value, identity->credentials->groups, identity->credentials->group_count * sizeof(gid_t));
	return 0;
}

void unix_set_peer(struct unix_socket *socket, struct unix_socket *peer)
{
	struct unix_socket *old = socket->peer;
	list_remove(&socket->client_link);
	socket->peer = peer;
	if (peer) {
		socket_get(&peer->socket);
		list_append(&peer->clients, &socket->client_link);
	}
	if (old)
		socket_put(&old->socket);
}

bool unix_may_send(const struct unix_socket *sender, const struct unix_socket *target)
{
	return !target->peer || target->peer == sender;
}

void unix_pair(struct socket *first, struct socket *second, struct task *task)
{
	unix_set_peer(unix_of(first), unix_of(second));
	unix_set_peer(unix_of(second), unix_of(first));
	set_identity(unix_of(first), task->process->pid, task->credentials);
	set_identity(unix_of(second), task->process->pid, task->credentials);
}

static int unix_listen(struct socket *socket, struct task *task)
{
	if (!unix_of(socket)->registered || unix_of(socket)->peer)
		return -EINVAL;
	set_identity(unix_of(socket), task->process->pid, task->credentials);
	return 0;
}

static void wake_connectors(struct socket *listener)
{
	socket_wake(listener, POLLOUT);
}

static int join_listener(struct unix_socket *client, struct task *task, struct unix_socket *listener)
{
	if (client->peer || unix_is_to_host(&client->socket))
		return -EISCONN;
	if (client->socket.listening)
		return -EINVAL;
	struct socket *server;
	int error = unix_create(client->socket.type, 0, &server);
	if (error)
		return error;
	unix_pair(&client->socket, server, task);
	set_identity(client, listener->identity.pid, listener->identity.credentials);
	unix_of(server)->name = listener->name;
	server->options.values[OPTION_PASS_CREDENTIALS] =
		socket_option(&listener->socket, OPTION_PASS_CREDENTIALS);
	socket_offer(&listener->socket, server);
	socket_wake(&client->socket, POLL_WRITABLE);
	return 0;
}

static int connect_stream(struct socket *socket, struct task *task, const struct socket_name *name)
{
	nanos deadline = socket_deadline(socket, socket->options.send_timeout, 0);
	int error = unix_name_for_credentials(unix_of(socket));
	while (!error) {
		SCOPED_SOCKET struct socket *listener = NULL;
		error = unix_find(task, name, socket->type, &listener);
		if (error)
			return error == -ECONNREFUSED ? unix_connect_to_host(socket, task, name) : error;
		if (!listener->listening || listener->read_shut)
			return -ECONNREFUSED;
		if (!socket_backlog_is_full(listener))
			return join_listener(unix_of(socket), task, unix_of(listener));
		error = socket_wait(listener, task, POLLOUT, deadline);
	}
	return error;
}

static int connect_datagram(struct socket *socket, struct task *task, const struct socket_name *name)
{
	struct unix_socket *self = unix_of(socket);
	SCOPED_SOCKET struct socket *target = NULL;
	if (name->length < sizeof(name->family))
		return -EINVAL;
	if (name->family != AF_UNSPEC) {
		int error = unix_name_for_credentials(self);
		if (!error)
			error = unix_find(task, name, socket->type, &target);
		if (error)
			return error;
		if (!unix_may_send(self, unix_of(target)))
			return -EPERM;
	}
	struct unix_socket *peer = target ? unix_of(target) : NULL;
	// What the old peer sent must not seem to come from the new one.
	if (self->peer && self->peer != peer) {
		socket_discard_input(socket);
		socket_wake(&self->peer->socket, POLL_WRITABLE);
	}
	unix_set_peer(self, peer);
	socket_wake(socket, POLL_WRITABLE);
	return 0;
}

static int unix_name(struct socket *socket, bool of_peer, struct socket_name *out)
{
	const struct unix_socket *named = of_peer ? unix_of(socket)->peer : unix_of(socket);
	if (!named)
		return -ENOTCONN;
	*out = named->name;
	return 0;
}

static void shut(struct socket *socket, bool reading, bool writing)
{
	socket->read_shut |= reading;
	socket->write_shut |= writing;
	socket_wake(socket, socket_poll_state(socket) | POLL_WRITABLE);
}

static int unix_shutdown(struct socket *socket, bool reading, bool writing)
{
	struct unix_socket *peer = unix_of(socket)->peer;
	shut(socket, reading, writing);
	if (peer && socket->type != SOCK_DGRAM)
		shut(&peer->socket, writing, reading);
	return 0;
}

static void unix_close(struct socket *socket)
{
	struct unix_socket *self = unix_of(socket);
	if (self->peer && socket->type != SOCK_DGRAM) {
		if (socket->stream.bytes.length || socket->datagrams.count || !socket->accepted)
			self->peer->socket.error = -ECONNRESET;
		shut(&self->peer->socket, true, true);
	}
	socket_discard_input(socket);
	list_for_each(client, &self->clients, struct unix_socket, client_link)
		socket_wake(&client->socket, POLL_WRITABLE);
	unix_set_peer(self, NULL);
	set_identity(self, 0, NULL);
	unix_unbind(self);
}

#define COMMON_OPS \
	.bind = unix_bind, .name = unix_name, .shutdown = unix_shutdown, .poll = unix_poll, \
	.unsent = unix_unsent, .close = unix_close

static const struct socket_ops stream_ops = {
	COMMON_OPS,
	.connect = connect_stream,
	.listen = unix_listen,
	.backlog_eased = wake_connectors,
	.send = unix_stream_send,
	.receive = unix_stream_receive,
};

static const struct socket_ops sequenced_ops = {
	COMMON_OPS,
	.connect = connect_stream,
	.listen = unix_listen,
	.backlog_eased = wake_connectors,
	.send = unix_datagram_send,
	.receive = unix_datagram_receive,
};

static const struct socket_ops datagram_ops = {
	COMMON_OPS,
	.connect = connect_datagram,
	.send = unix_datagram_send,
	.receive = unix_datagram_receive,
};

static const struct socket_ops *ops_for(int type)
{
	switch (type) {
	case SOCK_STREAM:
		return &stream_ops;
	case SOCK_SEQPACKET:
		return &sequenced_ops;
	case SOCK_DGRAM:
		return &datagram_ops;
	default:
		return NULL;
	}
}

int unix_create(int type, int protocol, struct socket **out)
{
	if (protocol && protocol != PF_UNIX)
		return -EPROTONOSUPPORT;
	if (type == SOCK_RAW)
		type = SOCK_DGRAM;
	if (!ops_for(type))
		return -ESOCKTNOSUPPORT;
	struct unix_socket *socket = socket_new(sizeof(*socket), ops_for(type), AF_UNIX, type, 0);
	if (!socket)
		return -ENOBUFS;
	socket->name.family = AF_UNIX;
	socket->name.length = sizeof(socket->name.family);
	*out = &socket->socket;
	return 0;
}
