#include "sentry/net/netlink.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/task/task.h"
#include "sentry/vfs/hooks.h"

struct netlink_socket {
	struct socket socket;
	uint32_t port, groups; // a port of 0 until it is bound
	struct list_node link;
};

static struct list bound_sockets;

static struct netlink_socket *netlink_of(struct socket *socket)
{
	return container_of(socket, struct netlink_socket, socket);
}

static struct socket_name format_name(uint32_t port, uint32_t groups)
{
	struct socket_name name = {.bytes = {0}, .length = sizeof(name.netlink)};
	name.netlink = (struct sockaddr_nl){.nl_family = AF_NETLINK, .nl_pid = port, .nl_groups = groups};
	return name;
}

static bool take_port(struct netlink_socket *socket, uint32_t port)
{
	list_for_each(other, &bound_sockets, struct netlink_socket, link)
		if (other->port == port)
			return false;
	socket->port = port;
	list_append(&bound_sockets, &socket->link);
	return true;
}

// A process's first socket gets its pid, and the others numbers that no pid can be.
static void ensure_port(struct netlink_socket *socket, const struct task *task)
{
	static uint32_t next;
	if (socket->port || take_port(socket, task->process->pid))
		return;
	while (!take_port(socket, UINT32_MAX - next++ % INT32_MAX))
		continue;
}

static int check_name(const struct socket_name *name)
{
	return name->length >= sizeof(name->netlink) && name->family == AF_NETLINK ? 0 : -EINVAL;
}

// Only the kernel can be addressed.
static int check_destination(const struct socket_name *name)
{
	if (check_name(name))
		return -EINVAL;
	return name->netlink.nl_pid || name->netlink.nl_groups ? -EPERM : 0;
}

static int netlink_bind(struct socket *socket, struct task *task, const struct socket_name *name)
{
	struct netlink_socket *self = netlink_of(socket);
	uint32_t port = name->netlink.nl_pid;
	if (check_name(name) || (self->port && port != self->port))
		return -EINVAL;
	if (port && !self->port && !take_port(self, port))
		return -EADDRINUSE;
	ensure_port(self, task);
	self->groups = name->netlink.nl_groups;
	return 0;
}

static int netlink_connect(struct socket *socket, struct task *task, const struct socket_name *name)
{
	int error = name->length && name->family == AF_UNSPEC ? 0 : check_destination(name);
	if (!error)
		ensure_port(netlink_of(socket), task);
	return error;
}

static int netlink_name(struct socket *socket, bool of_peer, struct socket_name *out)
{
	*out = of_peer ? format_name(0, 0)
		       : format_name(netlink_of(socket)->port, netlink_of(socket)->groups);
	return 0;
}

size_t netlink_begin(struct buffer *reply, const struct netlink_request *request, int type, const void *fixed,
		     size_t size)
{
	size_t start = reply->length;
	struct nlmsghdr header = {
		.nlmsg_type = type, .nlmsg_seq = request->header.nlmsg_seq, .nlmsg_pid = request->port};
	if (type == NLMSG_ERROR)
		header.nlmsg_flags = NLM_F_CAPPED;
	else if (netlink_is_dump(request))
		header.nlmsg_flags = NLM_F_MULTI;
	buffer_add(reply, &header, sizeof(header));
	buffer_add(reply, fixed, size);
	return start;
}

void netlink_end(struct buffer *reply, size_t start)
{
	uint32_t length = reply->length - start;
	if (!reply->failed)
		memcpy(reply->data + start, &length, sizeof(length));
}

// Takes over the datagram. NULL is one that there was no memory for.
static void enqueue(struct socket *socket, struct datagram *datagram)
{
	if (!datagram ||
	    datagram_queue_is_full(&socket->datagrams, socket_option(socket, OPTION_RECEIVE_BUFFER))) {
		datagram_free(datagram);
		socket->error = -ENOBUFS;
		socket_wake(socket, POLLERR);
		return;
	}
	datagram->from = format_name(0, 0);
	datagram_queue_add(&socket->datagrams, datagram);
	socket_wake(socket, POLL_READABLE);
}

bool file_is_netlink(const struct file *file)
{
	return socket_of_file(file) && socket_of_file(file)->family == AF_NETLINK;
}

void netlink_deliver(struct file *file, const void *data, size_t size)
{
	enqueue(socket_of_file(file), datagram_from_bytes(data, size));
}

// Queues what `reply` has, and empties it.
static void post(struct socket *socket, struct buffer *reply)
{
	if (reply->length || reply->failed)
		enqueue(socket, reply->failed ? NULL : datagram_from_bytes(reply->data, reply->length));
	buffer_reset(reply);
}

static void serve(struct socket *socket, const struct netlink_request *request)
{
	SCOPED_BUFFER struct buffer reply = {0};
	bool is_request =
		request->header.nlmsg_flags & NLM_F_REQUEST && request->header.nlmsg_type >= NLMSG_MIN_TYPE;
	struct nlmsgerr outcome = {is_request ? netlink_route_answer(request, &reply) : 0, request->header};
	post(socket, &reply);
	if (is_request && !outcome.error && netlink_is_dump(request))
		netlink_end(&reply, netlink_begin(&reply, request, NLMSG_DONE, &outcome.error,
						  sizeof(outcome.error)));
	else if (outcome.error || request->header.nlmsg_flags & NLM_F_ACK)
		netlink_end(&reply, netlink_begin(&reply, request, NLMSG_ERROR, &outcome, sizeof(outcome)));
	post(socket, &reply);
}

static long netlink_send(struct socket *socket, struct message *message)
{
	if (message->flags & MSG_OOB)
		return -EOPNOTSUPP;
	if (io_left(message->io) > (size_t)socket_option(socket, OPTION_SEND_BUFFER))
		return -EMSGSIZE;
	SCOPED_DATAGRAM struct datagram *sent = NULL;
	int error = message->name.length ? check_destination(&message->name) : 0;
	if (!error)
		error = datagram_from_io(message->io, &sent);
	if (error)
		return error;
	ensure_port(netlink_of(socket), message->io->task);

	struct cursor rest = cursor_over(sent->data, sent->length);
	while (rest.left >= sizeof(struct nlmsghdr)) {
		struct netlink_request request = {.port = netlink_of(socket)->port};
		cursor_copy(&rest, &request.header, sizeof(request.header));
		size_t size = request.header.nlmsg_len - sizeof(request.header);
		if (size > rest.left)
			break;
		request.payload = cursor_over(rest.at, size);
		cursor_take(&rest, min_size(NLMSG_ALIGN(size), rest.left));
		serve(socket, &request);
	}
	return (long)sent->length;
}

static long netlink_receive(struct socket *socket, struct message *message)
{
	if (message->flags & MSG_OOB)
		return -EOPNOTSUPP;
	return socket->error ? socket_take_error(socket)
			     : datagram_receive(socket, &socket->datagrams, message, NULL);
}

static int netlink_shutdown(struct socket *socket, bool reading, bool writing)
{
	return -EOPNOTSUPP;
}

static uint32_t netlink_poll(struct socket *socket)
{
	return socket_poll_state(socket) | POLL_WRITABLE | (socket->datagrams.count ? POLL_READABLE : 0);
}

static void netlink_close(struct socket *socket)
{
	list_remove(&netlink_of(socket)->link);
}

static const struct socket_ops netlink_ops = {
	.bind = netlink_bind,
	.connect = netlink_connect,
	.name = netlink_name,
	.send = netlink_send,
	.receive = netlink_receive,
	.shutdown = netlink_shutdown,
	.poll = netlink_poll,
	.close = netlink_close,
};

int netlink_create(int type, int protocol, struct socket **out)
{
	if (type != SOCK_RAW && type != SOCK_DGRAM)
		return -ESOCKTNOSUPPORT;
	if (protocol != NETLINK_ROUTE)
		return -EPROTONOSUPPORT;
	*out = socket_new(sizeof(struct netlink_socket), &netlink_ops, AF_NETLINK, type, protocol);
	return *out ? 0 : -ENOBUFS;
}
