// The life of a TCP socket: connecting, listening and ending.
#include "sentry/net/tcp.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/account/witness.h"
#include "sentry/net/interfaces.h"
#include "sentry/net/network.h"
#include "sentry/net/resolver.h"
#include "sentry/net/shared.h"

// Linux's defaults, from tcp_wmem, tcp_rmem and tcp_syn_retries.
#define SEND_BUFFER_DEFAULT 16384
#define RECEIVE_BUFFER_DEFAULT 131072
#define CONNECT_TIMEOUT (127 * SECOND)

void tcp_on_connected(struct tcp_socket *tcp)
{
	alarm_cancel(&tcp->alarm);
	list_remove(&tcp->waiting_link);
	tcp->link = LINK_UP;
	socket_wake(&tcp->inet.socket, POLL_WRITABLE);
}

// Leaves the peer, which is given back, to itself.
static struct tcp_socket *cut_ties(struct tcp_socket *tcp)
{
	tcp_flush(tcp);
	list_remove(&tcp->waiting_link);
	outside_close(tcp);
	struct tcp_socket *peer = TAKE(tcp->peer);
	if (peer) {
		tcp_flush(peer);
		peer->peer = NULL;
	}
	tcp->link = LINK_DOWN;
	return peer;
}

void tcp_go_down(struct tcp_socket *tcp, int error)
{
	struct socket *socket = &tcp->inet.socket;
	cut_ties(tcp);
	socket->error = error;
	socket->read_shut = socket->write_shut = true;
	socket_wake(socket, socket_poll_state(socket) | POLL_WRITABLE);
}

void tcp_on_finished(struct tcp_socket *tcp)
{
	struct socket *socket = &tcp->inet.socket;
	tcp->peer_finished = socket->read_shut = true;
	if (socket->write_shut)
		tcp_go_down(tcp, 0);
	else
		socket_wake(socket, socket_poll_state(socket) | POLL_WRITABLE);
}

void tcp_on_reset(struct tcp_socket *tcp)
{
	tcp_go_down(tcp, tcp->peer_finished ? -EPIPE : -ECONNRESET);
}

static void ring(struct alarm *alarm)
{
	struct tcp_socket *tcp = container_of(alarm, struct tcp_socket, alarm);
	if (tcp->link == LINK_CONNECTING)
		tcp_go_down(tcp, -ETIMEDOUT);
	else
		tcp_flush(tcp);
}

// Makes the other end of a connection. It takes after `listener`, if there is one.
static struct socket *make_server(struct tcp_socket *client, const struct socket *listener)
{
	struct socket *socket;
	if (tcp_create(listener ? listener->family : AF_INET, &socket)) {
		tcp_go_down(client, -ECONNREFUSED);
		return NULL;
	}
	if (listener) {
		socket->options = listener->options;
		socket->owner = listener->owner;
	}
	struct tcp_socket *server = tcp_of(socket);
	server->inet.local = client->inet.remote;
	server->inet.remote = client->inet.local;
	server->link = LINK_UP;
	server->progress = CONNECT_REPORTED;
	server->peer = client;
	client->peer = server;
	tcp_on_connected(client);
	return socket;
}

static void admit_waiting(struct socket *listener)
{
	struct list *waiting = &tcp_of(listener)->waiting;
	while (!list_is_empty(waiting) && !socket_backlog_is_full(listener)) {
		struct socket *server =
			make_server(list_first(waiting, struct tcp_socket, waiting_link), listener);
		if (server)
			socket_offer(listener, server);
	}
	shared_admit(listener);
}

// False if nothing inside listens there.
static bool connect_inside(struct tcp_socket *tcp)
{
	struct inet_socket *listener = inet_find(IPPROTO_TCP, &tcp->inet.local, &tcp->inet.remote);
	if (resolver_is_at(&tcp->inet.remote)) {
		struct socket *server = make_server(tcp, NULL);
		if (server)
			resolver_serve_stream(server);
	} else if (listener) {
		list_append(&tcp_of(&listener->socket)->waiting, &tcp->waiting_link);
		admit_waiting(&listener->socket);
		if (tcp->link == LINK_CONNECTING)
			alarm_set(&tcp->alarm, deadline_after(CONNECT_TIMEOUT));
	} else {
		return false;
	}
	return true;
}

static void refuse_waiting(struct tcp_socket *listener)
{
	list_for_each_safe(client, &listener->waiting, struct tcp_socket, waiting_link)
		tcp_go_down(client, -ECONNREFUSED);
}

// Makes it a socket that never was connected.
static void disconnect(struct tcp_socket *tcp)
{
	struct socket *socket = &tcp->inet.socket;
	refuse_waiting(tcp);
	socket_stop_listening(socket);
	struct tcp_socket *peer = cut_ties(tcp);
	if (peer)
		tcp_on_reset(peer);
	socket_discard_input(socket);
	shared_unbind(&tcp->inet);
	inet_disconnect(&tcp->inet);
	socket->read_shut = socket->write_shut = tcp->peer_finished = false;
	tcp->progress = CONNECT_NOT_CALLED;
	socket_wake(socket, POLLHUP);
}

static int start_connecting(struct tcp_socket *tcp, const struct socket_name *name)
{
	struct socket *socket = &tcp->inet.socket;
	struct ip_endpoint destination;
	struct ip_address source;
	int error = inet_parse_name(&tcp->inet, name, &destination);
	if (error)
		return error;
	int route = inet_route(&tcp->inet, &destination.address, &source);
	if (route == -ENETUNREACH && !network_gofer())
		witness_refused_address(&destination);
	if (route < 0)
		return route;
	struct ip_endpoint bound = tcp->inet.local;
	if (!inet_ensure_port(&tcp->inet))
		return -EADDRNOTAVAIL;

	tcp->inet.local.address = source;
	tcp->inet.remote = destination;
	tcp->link = LINK_CONNECTING;
	tcp->progress = CONNECT_STARTED;
	socket->error = 0;
	socket->read_shut = socket->write_shut = false;
	if (route == ROUTE_INSIDE && connect_inside(tcp))
		return 0;
	if (shared_reaches(&destination.address))
		error = outside_connect_shared(tcp, bound);
	else if (route == ROUTE_OUTSIDE)
		error = outside_connect(tcp);
	else
		tcp_go_down(tcp, -ECONNREFUSED);
	if (error)
		disconnect(tcp);
	return error;
}

static int tcp_connect(struct socket *socket, struct task *task, const struct socket_name *name)
{
	struct tcp_socket *tcp = tcp_of(socket);
	if (name->length < sizeof(name->family))
		return -EINVAL;
	if (tcp->outside.dialling)
		return -EALREADY;
	if (name->family == AF_UNSPEC) {
		disconnect(tcp);
		return 0;
	}
	if (tcp->progress == CONNECT_REPORTED || socket->listening)
		return -EISCONN;

	nanos deadline = socket_deadline(socket, socket->options.send_timeout, 0);
	bool repeated = tcp->progress == CONNECT_STARTED;
	if (!repeated) {
		int error = start_connecting(tcp, name);
		// Even on the loopback, a call that may not wait never has the outcome.
		if (error || !deadline)
			return error ? error : -EINPROGRESS;
	}
	while (tcp->link == LINK_CONNECTING) {
		int error = socket_wait(socket, task, POLLOUT, deadline);
		if (error == -EAGAIN)
			return repeated ? -EALREADY : -EINPROGRESS;
		if (error)
			return error;
	}
	if (tcp->link == LINK_DOWN) {
		int error = socket_take_error(socket);
		disconnect(tcp);
		return error ? error : -ECONNABORTED;
	}
	tcp->progress = CONNECT_REPORTED;
	return 0;
}

static int tcp_listen(struct socket *socket, struct task *task)
{
	struct tcp_socket *tcp = tcp_of(socket);
	if (tcp->progress != CONNECT_NOT_CALLED)
		return -EINVAL;
	int error = inet_ensure_open_port(&tcp->inet);
	if (!error && shared_is_bound(&tcp->inet))
		error = shared_listen(&tcp->inet);
	else if (!error && inet_port_is_taken(&tcp->inet))
		error = -EADDRINUSE;
	// Another thread may have connected it meanwhile.
	if (error || tcp->progress != CONNECT_NOT_CALLED)
		return error ? error : -EINVAL;
	socket->read_shut = socket->write_shut = false;
	return 0;
}

static int tcp_name(struct socket *socket, bool of_peer, struct socket_name *out)
{
	struct tcp_socket *tcp = tcp_of(socket);
	*out = inet_format_name(socket->family, of_peer ? &tcp->inet.remote : &tcp->inet.local);
	return of_peer && tcp->link != LINK_UP ? -ENOTCONN : 0;
}

static void finish_sending(struct tcp_socket *tcp)
{
	tcp_flush(tcp);
	tcp->inet.socket.write_shut = true;
	if (tcp->peer)
		tcp_on_finished(tcp->peer);
	else if (outside_is_open(tcp))
		outside_finish(tcp);
	if (tcp->peer_finished)
		tcp_go_down(tcp, 0);
}

static int tcp_shutdown(struct socket *socket, bool reading, bool writing)
{
	struct tcp_socket *tcp = tcp_of(socket);
	if (socket->listening || tcp->link == LINK_CONNECTING) {
		if (reading || !socket->listening)
			disconnect(tcp);
		return 0;
	}
	bool was_up = tcp->link == LINK_UP;
	if (was_up)
		tcp->progress = CONNECT_REPORTED;
	socket->read_shut |= reading;
	if (writing && !socket->write_shut)
		finish_sending(tcp);
	socket_wake(socket, socket_poll_state(socket) | POLL_WRITABLE);
	return was_up ? 0 : -ENOTCONN;
}

static void tcp_close(struct socket *socket)
{
	struct tcp_socket *tcp = tcp_of(socket);
	bool aborts = socket->stream.bytes.length || !socket->accepted ||
		      (socket->options.lingers && !socket->options.linger_seconds);
	refuse_waiting(tcp);
	struct tcp_socket *peer = cut_ties(tcp);
	if (peer && aborts)
		tcp_on_reset(peer);
	else if (peer)
		tcp_on_finished(peer);
	inet_release_port(&tcp->inet);
}

static const struct socket_ops tcp_ops = {
	.bind = inet_bind,
	.connect = tcp_connect,
	.listen = tcp_listen,
	.backlog_eased = admit_waiting,
	.name = tcp_name,
	.send = tcp_send,
	.receive = tcp_receive,
	.shutdown = tcp_shutdown,
	.poll = tcp_poll,
	.unsent = tcp_unsent,
	.option_changed = tcp_option_changed,
	.close = tcp_close,
};

int tcp_create(int family, struct socket **out)
{
	struct tcp_socket *tcp = inet_new(sizeof(*tcp), &tcp_ops, family, SOCK_STREAM, IPPROTO_TCP);
	if (!tcp)
		return -ENOBUFS;
	tcp->alarm.ring = ring;
	*out = &tcp->inet.socket;
	(*out)->options.values[OPTION_SEND_BUFFER] = SEND_BUFFER_DEFAULT;
	(*out)->options.values[OPTION_RECEIVE_BUFFER] = RECEIVE_BUFFER_DEFAULT;
	return 0;
}

int tcp_state(const struct tcp_socket *tcp)
{
	if (tcp->inet.socket.listening)
		return TCP_LISTEN;
	if (tcp->link != LINK_UP)
		return tcp->link == LINK_CONNECTING ? TCP_SYN_SENT : TCP_CLOSE;
	if (tcp->peer_finished)
		return TCP_CLOSE_WAIT;
	return tcp->inet.socket.write_shut ? TCP_FIN_WAIT2 : TCP_ESTABLISHED;
}

void tcp_add_info(const struct tcp_socket *tcp, struct buffer *value)
{
	struct tcp_info info;
	memset(&info, 0, sizeof(info));
	info.tcpi_state = tcp_state(tcp);
	info.tcpi_snd_mss = info.tcpi_rcv_mss = info.tcpi_advmss = TCP_SEGMENT_SIZE;
	info.tcpi_pmtu = LOOPBACK_MTU;
	// A listener reports its backlog in these two.
	info.tcpi_unacked = tcp->inet.socket.backlog_length;
	info.tcpi_sacked = tcp->inet.socket.backlog_limit;
	buffer_add(value, &info, sizeof(info));
}
