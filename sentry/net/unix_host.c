// Unix sockets that are connected to one of network.sockets. The net gofer relays bytes alone, as it does for
// TCP, so such a socket hands its transfers to a TCP socket that the workload never sees.
#include <errno.h>

#include "base/alloc.h"
#include "base/array.h"
#include "gofer/net/client.h"
#include "sentry/net/network.h"
#include "sentry/net/tcp.h"
#include "sentry/net/unix.h"
#include "sentry/task/task.h"
#include "sentry/vfs/mount.h"

struct host_socket {
	struct inode *inode; // a reference, for good
	uint32_t index;
};

struct host_connection {
	struct socket *owner, *carrier;
	struct waiter waiter;
	struct socket_name peer;
	struct socket_ops ops;
	const struct socket_ops *ordinary_ops;
};

static struct host_socket *host_sockets;
static size_t host_socket_count;

int network_add_host_socket(const char *at, uint32_t index)
{
	SCOPED_PATH struct path path = {0};
	int error = mount_add_socket(at);
	if (!error)
		error = path_lookup(location_at_cwd(NULL, at), 0, &path);
	if (error)
		return error;
	struct host_socket added = {inode_get(path_inode(&path)), index};
	return array_append(host_sockets, host_socket_count, added);
}

// Its index in network.sockets, or a negative errno.
static int find_host_socket(struct task *task, const struct socket_name *name)
{
	SCOPED_PATH struct path path = {0};
	const char *text = name->bytes + offsetof(struct sockaddr_un, sun_path);
	if (!host_socket_count || !text[0] || path_lookup(location_at_cwd(task, text), 0, &path))
		return -ECONNREFUSED;
	for (size_t i = 0; i < host_socket_count; i++)
		if (host_sockets[i].inode == path_inode(&path))
			return (int)host_sockets[i].index;
	return -ECONNREFUSED;
}

static struct host_connection *connection_of(const struct socket *socket)
{
	return container_of(socket->ops, struct host_connection, ops);
}

static void pass_on_wake(struct waiter *waiter, uint32_t events)
{
	socket_wake(container_of(waiter, struct host_connection, waiter)->owner, events);
}

static int host_connect(struct socket *socket, struct task *task, const struct socket_name *name)
{
	return -EISCONN;
}

static int host_listen(struct socket *socket, struct task *task)
{
	return -EINVAL;
}

static int host_name(struct socket *socket, bool of_peer, struct socket_name *out)
{
	*out = of_peer ? connection_of(socket)->peer : unix_of(socket)->name;
	return 0;
}

static long host_send(struct socket *socket, struct message *message)
{
	if (message->rights || message->flags & MSG_OOB)
		return -EOPNOTSUPP;
	return message->name.length ? -EISCONN : tcp_send(connection_of(socket)->carrier, message);
}

static long host_receive(struct socket *socket, struct message *message)
{
	return tcp_receive(connection_of(socket)->carrier, message);
}

static int host_shutdown(struct socket *socket, bool reading, bool writing)
{
	struct socket *carrier = connection_of(socket)->carrier;
	carrier->ops->shutdown(carrier, reading, writing);
	return 0;
}

static uint32_t host_poll(struct socket *socket)
{
	return tcp_poll(connection_of(socket)->carrier);
}

static size_t host_unread(const struct socket *socket)
{
	return stream_readable(connection_of(socket)->carrier);
}

static void host_close_connection(struct socket *socket)
{
	SCOPED_MEM struct host_connection *connection = connection_of(socket);
	wait_queue_remove(&connection->waiter);
	socket_close(connection->carrier);
	socket->ops = connection->ordinary_ops;
	socket->ops->close(socket);
}

static const struct socket_ops host_ops = {
	.bind = unix_bind,
	.connect = host_connect,
	.listen = host_listen,
	.name = host_name,
	.send = host_send,
	.receive = host_receive,
	.shutdown = host_shutdown,
	.poll = host_poll,
	.unread = host_unread,
	.close = host_close_connection,
};

static int check_unconnected(struct socket *socket)
{
	if (unix_of(socket)->peer || unix_is_to_host(socket))
		return -EISCONN;
	return socket->listening ? -EINVAL : 0;
}

bool unix_is_to_host(const struct socket *socket)
{
	return socket->ops->close == host_close_connection;
}

int unix_connect_to_host(struct socket *socket, struct task *task, const struct socket_name *name)
{
	int index = find_host_socket(task, name);
	if (index < 0 || socket->type != SOCK_STREAM)
		return index < 0 ? index : -EPROTOTYPE;
	SCOPED_MEM struct host_connection *connection = mem_alloc(sizeof(*connection));
	int error = connection ? check_unconnected(socket) : -ENOMEM;
	if (!error)
		error = tcp_create(AF_INET, &connection->carrier);
	if (error)
		return error;
	struct socket *carrier = connection->carrier;
	list_remove(&carrier->link);
	int stream = net_client_connect_socket(network_gofer(), index);
	error = stream < 0 ? stream : outside_adopt(tcp_of(carrier), stream);
	// Another thread may have used the socket meanwhile.
	if (!error)
		error = check_unconnected(socket);
	if (error) {
		socket_close(carrier);
		return error;
	}
	*connection =
		(struct host_connection){socket, carrier,  {.events = WAIT_ANY, .callback = pass_on_wake},
					 *name,  host_ops, socket->ops};
	wait_queue_add(&carrier->queue, &connection->waiter);
	socket->ops = &TAKE(connection)->ops;
	socket_wake(socket, POLL_WRITABLE);
	return 0;
}
