#include "gofer/net/connection.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/net/flow.h"
#include "gofer/net/loop.h"

#define WATCHED_EVENTS (EPOLLIN | EPOLLOUT | EPOLLET)
// A silent address is given up after a few seconds if there is another to try.
#define RETRIES_BEFORE_NEXT_ADDRESS 2

struct connection {
	struct loop_watch inside, outside;
	struct address_list addresses;
	size_t addresses_tried;
	int first_failure;
	uint16_t port;
	bool established;
	struct flow upload, download;
};

static size_t connection_count;

static void close_watch(struct loop_watch *watch)
{
	loop_watch_stop(watch);
	host_close(&watch->fd);
}

static void destroy(struct connection *connection)
{
	close_watch(&connection->inside);
	close_watch(&connection->outside);
	flow_end(&connection->upload);
	flow_end(&connection->download);
	mem_free(connection);
	if (--connection_count == 0)
		loop_wake_all();
}

static void relay(struct connection *connection)
{
	struct loop_watch *inside = &connection->inside, *outside = &connection->outside;
	bool more = flow_pump(&connection->upload, inside->fd, outside->fd);
	more |= flow_pump(&connection->download, outside->fd, inside->fd);
	// Watching anew brings this connection round again, after the others.
	bool failed =
		more && (loop_watch_set(inside, WATCHED_EVENTS) || loop_watch_set(outside, WATCHED_EVENTS));
	if (failed || (connection->upload.ended && connection->download.ended))
		destroy(connection);
}

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof value);
}

static int dial(struct connection *connection, const struct ip_address *address)
{
	struct sockaddr_storage target;
	socklen_t size =
		endpoint_to_socket_address(&(struct ip_endpoint){*address, connection->port}, &target);
	int fd = socket(target.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return host_error();
	connection->outside.fd = fd;

	// The workload's own options stop at the Sentry, so these are the ones that suit any protocol.
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	if (connection->addresses_tried < connection->addresses.count)
		set_option(fd, IPPROTO_TCP, TCP_SYNCNT, RETRIES_BEFORE_NEXT_ADDRESS);

	long result = host_result(connect(fd, (struct sockaddr *)&target, size));
	if (result < 0 && result != -EINPROGRESS)
		return (int)result;
	return loop_watch_set(&connection->outside, WATCHED_EVENTS);
}

// The stream is new and empty, so this can fail only if the Sentry has closed it.
static void report_result(const struct connection *connection, int32_t result)
{
	send(connection->inside.fd, &result, sizeof result, MSG_NOSIGNAL);
}

// `failure` is why the attempt before failed, or 0. The first is reported, since a later address is often of
// a family that this host has no route for.
static void dial_next(struct connection *connection, int failure)
{
	do {
		close_watch(&connection->outside);
		if (!connection->first_failure)
			connection->first_failure = failure;
		if (connection->addresses_tried == connection->addresses.count) {
			report_result(connection, connection->first_failure);
			destroy(connection);
			return;
		}
		failure = dial(connection, &connection->addresses.items[connection->addresses_tried++]);
	} while (failure);
}

static void outside_ready(struct loop_watch *watch, uint32_t events)
{
	struct connection *connection = container_of(watch, struct connection, outside);
	if (!connection->established) {
		int error = 0;
		getsockopt(watch->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
		// A reset means that the server had accepted, and what it sent first is still to be
		// delivered.
		if (error && error != ECONNRESET && error != EPIPE) {
			dial_next(connection, -error);
			return;
		}
		connection->established = true;
		report_result(connection, 0);
	}
	relay(connection);
}

static void inside_ready(struct loop_watch *watch, uint32_t events)
{
	struct connection *connection = container_of(watch, struct connection, inside);
	if (events & EPOLLHUP)
		flow_end(&connection->download);
	if (connection->established)
		relay(connection);
	else if (connection->download.ended)
		destroy(connection);
}

int connection_open(const struct address_list *addresses, uint16_t port)
{
	if (connection_count == CONNECTION_LIMIT)
		return -ENOBUFS;
	SCOPED_MEM struct connection *connection = mem_alloc(sizeof *connection);
	if (!connection)
		return -ENOMEM;
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		return host_error();
	SCOPED_FD int ours = ends[0];
	SCOPED_FD int theirs = ends[1];

	*connection = (struct connection){
		.inside = {ours, inside_ready},
		.outside = {-1, outside_ready},
		.addresses = *addresses,
		.port = port,
	};
	int error = loop_watch_set(&connection->inside, WATCHED_EVENTS);
	if (error)
		return error;
	take_fd(&ours);
	connection_count++;
	dial_next(TAKE(connection), 0);
	return take_fd(&theirs);
}

void connections_drain(nanos deadline)
{
	while (connection_count && clock_now() < deadline)
		loop_sleep(deadline);
}
