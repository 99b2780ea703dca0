// Sending and receiving on TCP sockets. The receiver's stream stands for the buffers of both ends.
#include <errno.h>

#include "sentry/net/budget.h"
#include "sentry/net/shared.h"
#include "sentry/net/tcp.h"

// About what Linux lets the buffers of a loopback connection grow to by themselves.
#define TUNED_CAPACITY (2560 * KIB)
#define CORK_TIMEOUT (200 * MILLISECOND)

// Of the direction from `sender` to its peer.
static size_t capacity(const struct tcp_socket *sender)
{
	const struct socket *from = &sender->inet.socket, *to = &sender->peer->inet.socket;
	size_t chosen =
		(size_t)socket_option(from, OPTION_SEND_BUFFER) + socket_option(to, OPTION_RECEIVE_BUFFER);
	return budget_limit(from->options.buffers_chosen ? chosen : max_size(chosen, TUNED_CAPACITY));
}

static size_t in_transit(const struct tcp_socket *sender)
{
	return sender->peer->inet.socket.stream.bytes.length;
}

static bool is_writable(const struct tcp_socket *tcp)
{
	if (outside_is_open(tcp))
		return !tcp->starved;
	return !tcp->peer || in_transit(tcp) <= capacity(tcp) / 3 * 2;
}

static void wake_if_writable(struct tcp_socket *tcp)
{
	if (!tcp->starved || !is_writable(tcp))
		return;
	tcp->starved = false;
	socket_wake(&tcp->inet.socket, POLL_WRITABLE);
}

void tcp_flush(struct tcp_socket *tcp)
{
	alarm_cancel(&tcp->alarm);
	if (tcp->peer)
		stream_flush(&tcp->peer->inet.socket);
}

// Bytes for a peer that will never read them seem to go out, and the answer is a reset.
static long send_in_vain(struct tcp_socket *tcp, struct io *io)
{
	size_t size = min_size(io_left(io), TCP_SEGMENT_SIZE);
	io_limit(io, io_left(io) - size);
	if (tcp->peer)
		tcp_go_down(tcp->peer, -ECONNRESET);
	tcp_on_reset(tcp);
	return (long)size;
}

static long send_inside(struct tcp_socket *tcp, struct message *message)
{
	struct socket *receiver = tcp->peer ? &tcp->peer->inet.socket : NULL;
	if (!receiver || (receiver->read_shut && receiver->write_shut))
		return send_in_vain(tcp, message->io);

	size_t limit = capacity(tcp), room = limit - min_size(in_transit(tcp), limit);
	size_t size = io_left(message->io);
	tcp->starved |= size >= room;
	if (!room) {
		tcp_flush(tcp);
		return -EAGAIN;
	}
	bool corked = message->flags & MSG_MORE || socket_option(&tcp->inet.socket, OPTION_TCP_CORK);
	long count = stream_send(receiver, message, room,
				 corked && receiver->stream.withheld + size < TCP_SEGMENT_SIZE);
	if (!receiver->stream.withheld)
		alarm_cancel(&tcp->alarm);
	else if (!tcp->alarm.armed)
		alarm_set(&tcp->alarm, deadline_after(CORK_TIMEOUT));
	return count;
}

long tcp_send(struct socket *socket, struct message *message)
{
	struct tcp_socket *tcp = tcp_of(socket);
	if (message->flags & MSG_FASTOPEN)
		return -EOPNOTSUPP;
	if (socket->error)
		return message->moved ? socket->error : socket_take_error(socket);
	if (tcp->link == LINK_CONNECTING)
		return -EAGAIN;
	if (tcp->link == LINK_DOWN || socket->write_shut)
		return -EPIPE;
	if (!io_left(message->io))
		return 0;
	return outside_is_open(tcp) ? outside_send(tcp, message->io) : send_inside(tcp, message);
}

long tcp_receive(struct socket *socket, struct message *message)
{
	struct tcp_socket *tcp = tcp_of(socket);
	if (message->flags & MSG_ERRQUEUE)
		return -EAGAIN;
	if (socket->listening)
		return -ENOTCONN;
	if (message->flags & MSG_OOB)
		return stream_receive_urgent(socket, message);

	long result = stream_receive(socket, message, message->flags & MSG_TRUNC);
	if (tcp->peer)
		wake_if_writable(tcp->peer);
	else if (result > 0 && tcp->outside.has_input &&
		 (message->flags & MSG_PEEK || outside_is_short_of_input(tcp)))
		outside_pull(tcp);
	if (result != -EAGAIN)
		return result;
	if (tcp->peer_finished)
		return 0;
	if (socket->error)
		return message->moved ? 0 : socket_take_error(socket);
	if (socket->read_shut)
		return 0;
	return tcp->link == LINK_DOWN ? -ENOTCONN : -EAGAIN;
}

uint32_t tcp_poll(struct socket *socket)
{
	struct tcp_socket *tcp = tcp_of(socket);
	if (socket->listening)
		return socket->backlog_length ? POLL_READABLE : 0;
	if (tcp->link == LINK_CONNECTING)
		return 0;
	// A mark above what the stream can hold would never be reached.
	size_t low_water = min_size(socket_option(socket, OPTION_LOW_WATER),
				    socket_option(socket, OPTION_RECEIVE_BUFFER) / 2);
	uint32_t events = socket_poll_state(socket) | stream_poll(socket, low_water) |
			  (tcp->link == LINK_DOWN ? POLLHUP : 0);
	if (socket->write_shut || is_writable(tcp))
		return events | POLL_WRITABLE;
	tcp->starved = true;
	return events;
}

size_t tcp_unsent(struct socket *socket)
{
	const struct tcp_socket *tcp = tcp_of(socket);
	if (!tcp->peer)
		return 0;
	const struct socket *receiver = &tcp->peer->inet.socket;
	size_t arrived = min_size(in_transit(tcp) - receiver->stream.withheld,
				  socket_option(receiver, OPTION_RECEIVE_BUFFER));
	return in_transit(tcp) - arrived;
}

void tcp_option_changed(struct socket *socket, enum option option)
{
	struct tcp_socket *tcp = tcp_of(socket);
	shared_option_changed(&tcp->inet, option);
	if (!tcp->peer)
		return;
	bool is_set = socket_option(socket, option);
	if ((option == OPTION_NO_DELAY && is_set) || (option == OPTION_TCP_CORK && !is_set))
		tcp_flush(tcp);
	if (option == OPTION_LOW_WATER && socket->stream.bytes.length)
		socket_wake(socket, POLL_READABLE);
	wake_if_writable(tcp);
	wake_if_writable(tcp->peer);
}
