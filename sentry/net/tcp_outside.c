// TCP connections that leave the sandbox. What the net gofer sends is moved into the socket's stream as it
// comes, so reads are the same as inside. Writes go straight to the gofer, so that none is lost at exit.
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/host.h"
#include "gofer/net/client.h"
#include "sentry/net/budget.h"
#include "sentry/net/network.h"
#include "sentry/net/shared.h"
#include "sentry/net/tcp.h"

#define CHUNK_SIZE (64 * KIB)
#define INPUT_LIMIT (256 * KIB)
#define BULK_SIZE (32 * KIB)
#define LARGEST_ERRNO 133

// The outcome of dialling comes first, in one piece.
static void read_outcome(struct tcp_socket *tcp)
{
	int32_t outcome;
	long got = host_result(recv(tcp->outside.watch.fd, &outcome, sizeof(outcome), MSG_DONTWAIT));
	if (got == -EAGAIN)
		return;
	if (got != sizeof(outcome) || outcome > 0 || outcome < -LARGEST_ERRNO)
		tcp_go_down(tcp, -ENETUNREACH);
	else if (outcome)
		tcp_go_down(tcp, outcome);
	else
		tcp_on_connected(tcp);
}

// Gives the length, or a negative errno. A relay, as into a virtual machine, may cut it in two.
static long pull_length(struct outside_link *outside)
{
	while (outside->length_got < sizeof(outside->length)) {
		long got = host_result(recv(outside->watch.fd, (char *)&outside->length + outside->length_got,
					    sizeof(outside->length) - outside->length_got, MSG_DONTWAIT));
		if (got <= 0)
			return got == -EAGAIN ? got : -ECONNRESET;
		outside->length_got += got;
	}
	outside->length_got = 0;
	return outside->length;
}

// The count, 0 at the end, or a negative errno. Only an empty frame is an orderly end.
static long pull_chunk(struct tcp_socket *tcp, size_t size)
{
	struct outside_link *outside = &tcp->outside;
	if (!outside->frame_left) {
		long length = pull_length(outside);
		if (length <= 0)
			return length;
		outside->frame_left = length;
	}
	struct stream *stream = &tcp->inet.socket.stream;
	// A long frame is likely to be followed by more, and growing the queue would copy it.
	if (outside->frame_left < BULK_SIZE)
		size = min_size(size, outside->frame_left);
	void *room = byte_queue_reserve(&stream->bytes, size);
	size = min_size(size, outside->frame_left);
	if (!room)
		return -ENOMEM;
	long got = host_result(recv(tcp->outside.watch.fd, room, size, MSG_DONTWAIT));
	stream_commit(stream, max_i64(got, 0));
	outside->frame_left -= max_i64(got, 0);
	return got ? got : -ECONNRESET;
}

void outside_pull(struct tcp_socket *tcp)
{
	struct socket *socket = &tcp->inet.socket;
	size_t limit = budget_limit(INPUT_LIMIT), had = socket->stream.bytes.length;
	long got = 1;
	while (got > 0 && socket->stream.bytes.length < limit)
		got = pull_chunk(tcp, limit - socket->stream.bytes.length);
	tcp->outside.has_input = got > 0;

	if (socket->stream.bytes.length > had)
		socket_wake(socket, POLL_READABLE);
	if (got == 0)
		tcp_on_finished(tcp);
	else if (got < 0 && got != -EAGAIN)
		tcp_on_reset(tcp);
}

// Adding to a long queue would move what it holds.
bool outside_is_short_of_input(const struct tcp_socket *tcp)
{
	const struct socket *socket = &tcp->inet.socket;
	size_t wanted = max_size(CHUNK_SIZE, socket_option(socket, OPTION_LOW_WATER));
	return socket->stream.bytes.length < wanted;
}

static void on_ready(struct host_watch *watch, uint32_t events)
{
	struct tcp_socket *tcp = container_of(watch, struct tcp_socket, outside.watch);
	if (tcp->link == LINK_CONNECTING)
		read_outcome(tcp);
	if (tcp->link != LINK_UP)
		return;
	if (tcp->starved && events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) {
		tcp->starved = false;
		socket_wake(&tcp->inet.socket, POLL_WRITABLE);
	}
	if (events & ~EPOLLOUT && !tcp->peer_finished) {
		tcp->outside.has_input = true;
		if (events & ~(EPOLLIN | EPOLLOUT) || outside_is_short_of_input(tcp))
			outside_pull(tcp);
	}
}

static int start_watching(struct tcp_socket *tcp, int stream)
{
	SCOPED_FD int fd = stream;
	tcp->starved = false;
	tcp->outside.frame_left = tcp->outside.length_got = 0;
	tcp->outside.watch.ready = on_ready;
	int error = host_watch_start(&tcp->outside.watch, fd, EPOLLIN | EPOLLOUT | EPOLLRDHUP);
	if (!error)
		take_fd(&fd);
	return error;
}

int outside_adopt(struct tcp_socket *tcp, int fd)
{
	tcp->link = LINK_CONNECTING;
	tcp->progress = CONNECT_REPORTED;
	int error = start_watching(tcp, fd);
	if (!error)
		read_outcome(tcp);
	return error || tcp->link == LINK_UP ? error : -ECONNREFUSED;
}

void outside_admit(struct socket *listener, int stream, const struct ip_endpoint *client,
		   const struct ip_endpoint *server)
{
	SCOPED_FD int fd = stream;
	struct socket *socket;
	if (tcp_create(listener->family, &socket))
		return;
	socket->options = listener->options;
	socket->owner = listener->owner;
	inet_of(socket)->local = *server;
	inet_of(socket)->remote = *client;
	if (outside_adopt(tcp_of(socket), take_fd(&fd)))
		socket_close(socket);
	else
		socket_offer(listener, socket);
}

int outside_connect_shared(struct tcp_socket *tcp, struct ip_endpoint source)
{
	struct inet_socket *inet = &tcp->inet;
	bool keeps_port = source.port;
	// The gofer binds the connection's own socket in its place.
	shared_unbind(inet);
	tcp->outside.dialling = true;
	SCOPED_FD int fd = net_client_connect_shared(network_gofer(), &source, &inet->remote);
	tcp->outside.dialling = false;
	if (fd < 0 || tcp->link != LINK_CONNECTING)
		return fd < 0 ? fd : -ECONNABORTED;
	if (!keeps_port)
		inet_release_port(inet);
	inet->local.address = source.address;
	if (!keeps_port)
		inet->local.port = source.port;
	return start_watching(tcp, take_fd(&fd));
}

int outside_connect(struct tcp_socket *tcp)
{
	struct in6_addr address;
	memcpy(&address, &tcp->inet.remote.address, sizeof(address));
	tcp->outside.dialling = true;
	SCOPED_FD int fd = net_client_connect(network_gofer(), &address, tcp->inet.remote.port);
	tcp->outside.dialling = false;
	if (fd < 0)
		return fd;
	// Another thread may have shut it down meanwhile.
	return tcp->link == LINK_CONNECTING ? start_watching(tcp, take_fd(&fd)) : -ECONNABORTED;
}

long outside_send(struct tcp_socket *tcp, struct io *io)
{
	// The kernel lock is held throughout, so one buffer serves all.
	static char chunk[CHUNK_SIZE];
	long size = io_get(io, chunk, sizeof(chunk));
	if (size < 0)
		return size;
	long sent = host_result(send(tcp->outside.watch.fd, chunk, size, MSG_DONTWAIT | MSG_NOSIGNAL));
	io_rewind(io, size - max_i64(sent, 0));
	if (sent >= 0 || sent == -EAGAIN) {
		tcp->starved = sent < size;
		return sent;
	}
	// What the peer said before it left, such as an error reply, must still be readable.
	if (!tcp->peer_finished)
		outside_pull(tcp);
	if (tcp->link == LINK_UP && !tcp->outside.has_input)
		tcp_go_down(tcp, 0);
	int error = socket_take_error(&tcp->inet.socket);
	return error ? error : -EPIPE;
}

void outside_finish(struct tcp_socket *tcp)
{
	shutdown(tcp->outside.watch.fd, SHUT_WR);
}

void outside_close(struct tcp_socket *tcp)
{
	if (!outside_is_open(tcp))
		return;
	int fd = tcp->outside.watch.fd;
	host_watch_stop(&tcp->outside.watch);
	host_close(&fd);
	tcp->outside.has_input = false;
}
