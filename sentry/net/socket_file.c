#include "sentry/net/socket_file.h"

#include <errno.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "sentry/net/interfaces.h"
#include "sentry/net/netlink.h"
#include "sentry/net/rights.h"
#include "sentry/net/tcp.h"
#include "sentry/net/udp.h"
#include "sentry/net/unix.h"
#include "sentry/task/task.h"
#include "sentry/vfs/owner.h"

#define TYPE_MASK 0xf
#define IPPROTO_LIMIT (IPPROTO_MPTCP + 1)

struct socket_file {
	struct file file;
	struct socket *socket;
};

static long socket_read(struct file *file, struct io *io, off_t *position)
{
	struct message message = {.io = io};
	return io_left(io) ? socket_receive(socket_of_file(file), &message) : 0;
}

static long socket_write(struct file *file, struct io *io, off_t *position)
{
	struct message message = {.io = io};
	return socket_send(socket_of_file(file), &message);
}

static uint32_t socket_poll(struct file *file, struct task *task)
{
	struct socket *socket = socket_of_file(file);
	return socket->ops->poll(socket);
}

static long put_number(struct task *task, struct uaddr to, int number)
{
	return copy_to_user(task, to, &number, sizeof(number));
}

static size_t unread_bytes(const struct socket *socket)
{
	if (socket->ops->unread)
		return socket->ops->unread(socket);
	if (socket->type == SOCK_STREAM)
		return stream_readable(socket);
	size_t total = 0;
	list_for_each(datagram, &socket->datagrams.list, struct datagram, link) {
		total += datagram->length;
		if (socket->type != SOCK_SEQPACKET)
			break;
	}
	return total;
}

static long socket_ioctl(struct file *file, struct task *task, unsigned request, struct uaddr argument)
{
	struct socket *socket = socket_of_file(file);
	int owner;
	switch (request) {
	case SIOCINQ:
		return socket->listening ? -EINVAL : put_number(task, argument, (int)unread_bytes(socket));
	case SIOCOUTQ:
	case SIOCOUTQNSD:
		return put_number(task, argument, socket->ops->unsent ? (int)socket->ops->unsent(socket) : 0);
	case SIOCATMARK:
		return socket->type == SOCK_STREAM
			       ? put_number(task, argument, stream_is_at_mark(&socket->stream))
			       : -ENOTTY;
	case FIOGETOWN:
	case SIOCGPGRP:
		return put_number(task, argument, file_get_owner_id(file));
	case FIOSETOWN:
	case SIOCSPGRP:
		return copy_from_user(task, &owner, argument, sizeof(owner))
			       ? -EFAULT
			       : file_set_owner_id(file, task, owner);
	default:
		return interface_ioctl(task, request, argument);
	}
}

static void socket_file_release(struct file *file)
{
	struct socket *socket = socket_of_file(file);
	bool may_end_cycle = socket->family == AF_UNIX;
	socket_close(socket);
	mem_free(container_of(file, struct socket_file, file));
	if (may_end_cycle)
		rights_collect();
}

static const struct file_ops socket_file_ops = {
	.read = socket_read,
	.write = socket_write,
	.poll = socket_poll,
	.ioctl = socket_ioctl,
	.release = socket_file_release,
	.waits_itself = true,
};

struct socket *socket_of_file(const struct file *file)
{
	return file->ops == &socket_file_ops ? container_of(file, struct socket_file, file)->socket : NULL;
}

int socket_file_create(struct socket *socket, struct task *task, int flags, struct file **out)
{
	struct socket_file *holder = mem_alloc(sizeof(*holder));
	if (!holder) {
		socket_close(socket);
		return -ENOMEM;
	}
	holder->socket = socket;
	SCOPED_FILE struct file *file = &holder->file;
	file_init(file, &socket_file_ops, O_RDWR | (flags & SOCK_NONBLOCK));
	file->queue = &socket->queue;
	int error = file_attach_unnamed(file, task, S_IFSOCK | ACCESSPERMS);
	if (error)
		return error;
	socket->file = file;
	socket->accepted = true;
	socket->owner = task->credentials->fsuid;
	*out = TAKE(file);
	return 0;
}

static int create_inet(int family, int type, int protocol, struct socket **out)
{
	if (protocol < 0 || protocol >= IPPROTO_LIMIT)
		return -EINVAL;
	bool is_echo = protocol == (family == AF_INET ? IPPROTO_ICMP : IPPROTO_ICMPV6);
	switch (type) {
	case SOCK_STREAM:
		return !protocol || protocol == IPPROTO_TCP ? tcp_create(family, out) : -EPROTONOSUPPORT;
	case SOCK_DGRAM:
		if (is_echo)
			return -EACCES;
		if (protocol && protocol != IPPROTO_UDP && protocol != IPPROTO_UDPLITE)
			return -EPROTONOSUPPORT;
		return udp_create(family, protocol ? protocol : IPPROTO_UDP, out);
	case SOCK_RAW:
		return protocol ? -EPERM : -EPROTONOSUPPORT;
	default:
		return -ESOCKTNOSUPPORT;
	}
}

static int create_socket(int family, int type_and_flags, int protocol, struct socket **out)
{
	int type = type_and_flags & TYPE_MASK;
	if (type_and_flags & ~(TYPE_MASK | SOCK_NONBLOCK | SOCK_CLOEXEC) || type > SOCK_PACKET)
		return -EINVAL;
	switch (family) {
	case AF_UNIX:
		return unix_create(type, protocol, out);
	case AF_INET:
	case AF_INET6:
		interfaces_load();
		return create_inet(family, type, protocol, out);
	case AF_NETLINK:
		interfaces_refresh();
		return netlink_create(type, protocol, out);
	default:
		return -EAFNOSUPPORT;
	}
}

int socket_open(struct task *task, int family, int type, int protocol, struct file **out)
{
	struct socket *socket;
	int error = create_socket(family, type, protocol, &socket);
	return error ? error : socket_file_create(socket, task, type, out);
}

int socket_open_pair(struct task *task, int family, int type, int protocol, struct file **first,
		     struct file **second)
{
	SCOPED_FILE struct file *one = NULL;
	SCOPED_FILE struct file *other = NULL;
	int error = socket_open(task, family, type, protocol, &one);
	if (!error)
		error = family == AF_UNIX ? socket_open(task, family, type, protocol, &other) : -EOPNOTSUPP;
	if (error)
		return error;
	unix_pair(socket_of_file(one), socket_of_file(other), task);
	*first = TAKE(one);
	*second = TAKE(other);
	return 0;
}
