#include "gofer/net/ports.h"

#include <errno.h>
#include <poll.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/passing.h"
#include "gofer/net/connection.h"
#include "gofer/net/protocol.h"
#include "gofer/net/sharing.h"

#define PORT_LIMIT 4096
// Room for a dozen accepted connections; the rest wait in the host's backlog.
#define ARRIVALS_BUFFER (16 * KIB)
#define DATAGRAMS_BUFFER MIB
#define RETRY_TIME (50 * MILLISECOND)

static struct list ports;
static size_t port_count;

static void destroy(struct port *port)
{
	loop_timer_set(&port->retry, NEVER);
	loop_watch_stop(&port->socket);
	loop_watch_stop(&port->channel);
	host_close(&port->socket.fd);
	host_close(&port->channel.fd);
	list_remove(&port->link);
	port_count--;
	mem_free(port);
}

static short poll_channel(const struct port *port)
{
	struct pollfd request = {port->channel.fd, .events = POLLOUT};
	poll(&request, 1, 0);
	return request.revents;
}

static void resume(struct loop_timer *timer)
{
	struct port *port = container_of(timer, struct port, retry);
	if (loop_watch_set(&port->channel, EPOLLIN) < 0 || loop_watch_set(&port->socket, EPOLLIN) < 0)
		loop_timer_set(timer, deadline_after(RETRY_TIME));
}

static void hand_in(struct port *port, struct port_message arrival, int accepted)
{
	struct passage passage = sharing_passage(port->policy, &arrival.peer);
	dial_tune(accepted);
	SCOPED_FD int stream = connection_adopt(&passage, accepted);
	if (stream < 0)
		return;
	struct msghdr message = {.msg_iov = &(struct iovec){&arrival, sizeof(arrival)}, .msg_iovlen = 1};
	union descriptor_message control;
	attach_descriptor(&message, &control, stream);
	sendmsg(port->channel.fd, &message, MSG_NOSIGNAL);
}

// False if we are short of what a connection takes.
static bool accept_one(struct port *port)
{
	if (!connections_have_room())
		return false;
	struct sockaddr_storage name = {0};
	SCOPED_FD int fd =
		(int)host_result(accept4(port->socket.fd, (struct sockaddr *)&name,
					 &(socklen_t){sizeof(name)}, SOCK_NONBLOCK | SOCK_CLOEXEC));
	if (fd < 0)
		return fd == -EAGAIN || fd == -ECONNABORTED;
	struct ip_endpoint peer, local;
	if (endpoint_from_socket_address((struct sockaddr *)&name, &peer) && sharing_name_of(fd, &local) == 0)
		hand_in(port, (struct port_message){peer, .local = local.address}, take_fd(&fd));
	return true;
}

static void socket_ready(struct loop_watch *watch, uint32_t events)
{
	struct port *port = container_of(watch, struct port, socket);
	if (port->is_udp) {
		port_take_datagrams(port);
		return;
	}
	bool has_room = poll_channel(port) & POLLOUT;
	if (has_room && accept_one(port))
		return;
	loop_watch_stop(watch);
	if (has_room || loop_watch_set(&port->channel, EPOLLIN | EPOLLOUT) < 0)
		loop_timer_set(&port->retry, deadline_after(RETRY_TIME));
}

static void channel_ready(struct loop_watch *watch, uint32_t events)
{
	struct port *port = container_of(watch, struct port, channel);
	if (events & ~EPOLLOUT && port_read_channel(port) < 0)
		destroy(port);
	else if (events & EPOLLOUT)
		resume(&port->retry);
}

static void catch_up(struct port *port)
{
	int result = port_read_channel(port);
	while (result > 0 && poll_channel(port) & POLLHUP)
		result = port_read_channel(port);
	if (result < 0)
		destroy(port);
}

void ports_sweep(uint16_t number)
{
	list_for_each_safe(port, &ports, struct port, link)
		if (port->number == number)
			catch_up(port);
}

void ports_sweep_all(void)
{
	list_for_each_safe(port, &ports, struct port, link)
		catch_up(port);
}

static int open_channel(struct port *port)
{
	int ends[2], size = port->is_udp ? DATAGRAMS_BUFFER : ARRIVALS_BUFFER;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		return host_error();
	port->channel.fd = ends[0];
	SCOPED_FD int theirs = ends[1];
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
	int error = loop_watch_set(&port->channel, EPOLLIN);
	if (!error && port->is_udp)
		error = loop_watch_set(&port->socket, EPOLLIN);
	return error ? error : take_fd(&theirs);
}

int ports_bind(const struct network_policy *policy, struct ip_endpoint *endpoint, unsigned flags,
	       uint64_t *handle)
{
	static uint64_t last_handle;
	if (port_count == PORT_LIMIT)
		return -ENOBUFS;
	SCOPED_FD int fd = sharing_bind(policy, endpoint, flags);
	if (fd < 0)
		return fd;
	struct port *port = mem_alloc(sizeof(*port));
	if (!port)
		return -ENOMEM;
	*port = (struct port){.policy = policy,
			      .handle = *handle = ++last_handle,
			      .number = endpoint->port,
			      .is_udp = flags & PORT_IS_UDP,
			      .socket = {take_fd(&fd), socket_ready},
			      .channel = {-1, channel_ready},
			      .retry.ring = resume};
	list_append(&ports, &port->link);
	port_count++;
	int theirs = open_channel(port);
	if (theirs < 0)
		destroy(port);
	return theirs;
}

static struct port *find_tcp_port(uint64_t handle)
{
	list_for_each(port, &ports, struct port, link)
		if (port->handle == handle && !port->is_udp)
			return port;
	return NULL;
}

int ports_listen(uint64_t handle, int backlog)
{
	struct port *found = find_tcp_port(handle);
	if (found)
		ports_sweep(found->number);
	found = find_tcp_port(handle);
	if (!found)
		return -EINVAL;
	if (listen(found->socket.fd, backlog) < 0)
		return host_error();
	return loop_watch_set(&found->socket, EPOLLIN);
}
