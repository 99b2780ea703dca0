#include "sentry/net/udp.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/byte_queue.h"
#include "gofer/net/client.h"
#include "sentry/net/budget.h"
#include "sentry/net/interfaces.h"
#include "sentry/net/network.h"
#include "sentry/net/resolver.h"
#include "sentry/net/shared.h"

#define LARGEST_OVER_IPV4 65507
#define LARGEST_OVER_IPV6 65527

struct udp_socket {
	struct inet_socket inet;
	struct datagram_queue refused; // for MSG_ERRQUEUE
	// The datagram that MSG_MORE or UDP_CORK is building, if `corked`.
	bool corked;
	struct packet_header corked_header;
	struct byte_queue corked_bytes;
};

static struct udp_socket *udp_of(struct socket *socket)
{
	return container_of(socket, struct udp_socket, inet.socket);
}

void udp_on_arrived(struct inet_socket *receiver, struct datagram *datagram)
{
	SCOPED_DATAGRAM struct datagram *owned = datagram;
	struct socket *socket = &receiver->socket;
	if ((receiver->remote.port && !endpoint_equal(&receiver->remote, &datagram->header.source)) ||
	    datagram_queue_is_full(&socket->datagrams, socket_option(socket, OPTION_RECEIVE_BUFFER)))
		return;
	datagram->from = inet_format_name(socket->family, &datagram->header.source);
	datagram_queue_add(&socket->datagrams, TAKE(owned));
	socket_wake(socket, POLL_READABLE);
}

bool udp_deliver(struct datagram *datagram)
{
	struct inet_socket *found =
		inet_find(datagram->header.protocol, &datagram->header.source, &datagram->header.destination);
	if (found)
		udp_on_arrived(found, datagram);
	else
		datagram_free(datagram);
	return found;
}

// What an ICMP "port unreachable" does.
void udp_on_refused(struct inet_socket *sender, struct datagram *datagram)
{
	SCOPED_DATAGRAM struct datagram *owned = datagram;
	struct socket *socket = &sender->socket;
	struct udp_socket *udp = udp_of(socket);
	const struct ip_endpoint *destination = &datagram->header.destination;
	bool wants_errors =
		socket_option(socket, socket->family == AF_INET ? OPTION_IPV4_ERRORS : OPTION_IPV6_ERRORS);
	if (!wants_errors && udp->inet.remote.port != destination->port)
		return;
	if (wants_errors &&
	    !datagram_queue_is_full(&udp->refused, socket_option(socket, OPTION_RECEIVE_BUFFER))) {
		datagram->from = inet_format_name(socket->family, destination);
		datagram_queue_add(&udp->refused, TAKE(owned));
	}
	socket->error = -ECONNREFUSED;
	socket_wake(socket, POLLERR);
}

// Takes over the datagram. 0, or -EAGAIN if it is to leave and there is no room.
static int transmit(struct udp_socket *udp, struct datagram *datagram, const struct packet_header *header)
{
	SCOPED_DATAGRAM struct datagram *owned = datagram;
	const struct ip_address *destination = &header->destination.address;
	bool stays_inside =
		interface_owning(destination) && inet_is_bound_at(header->protocol, &header->destination);
	datagram->header = *header;
	if (header->protocol == IPPROTO_UDP && resolver_is_at(&header->destination))
		resolver_serve_datagram(TAKE(owned));
	else if (stays_inside && inet_find(header->protocol, &header->source, &header->destination))
		udp_deliver(TAKE(owned));
	else if (!stays_inside && shared_is_bound(&udp->inet) && shared_reaches(destination))
		return shared_send(&udp->inet, header, datagram);
	else
		udp_on_refused(&udp->inet, TAKE(owned));
	return 0;
}

// The host would tell only the gofer that it has no route, so it is asked first where that is likely. Sleeps.
static int check_way_out(const struct udp_socket *udp, const struct ip_endpoint *destination)
{
	struct ip_address source;
	if (!shared_is_bound(&udp->inet))
		return -EPERM;
	if (udp->inet.remote.port ||
	    interface_first_address(interface_outward(), address_is_ipv4(&destination->address)))
		return 0;
	return net_client_route(network_gofer(), destination, &source);
}

static void drop_corked(struct udp_socket *udp)
{
	budget_refund(udp->corked_bytes.length);
	byte_queue_clear(&udp->corked_bytes);
	udp->corked = false;
}

static void uncork(struct udp_socket *udp)
{
	struct byte_queue *bytes = &udp->corked_bytes;
	struct datagram *datagram =
		datagram_from_bytes(bytes->length ? byte_queue_front(bytes) : NULL, bytes->length);
	drop_corked(udp);
	if (datagram)
		transmit(udp, datagram, &udp->corked_header);
}

static int find_destination(struct udp_socket *udp, struct socket_name name, struct ip_endpoint *out)
{
	// IPv4 takes a name without a family for one of its own; IPv6 takes it for no name.
	if (name.length && name.family == AF_UNSPEC) {
		name.family = AF_INET;
		name.length = udp->inet.socket.family == AF_INET ? name.length : 0;
	}
	if (!name.length) {
		*out = udp->inet.remote;
		return out->port ? 0 : -EDESTADDRREQ;
	}
	int error = inet_parse_name(&udp->inet, &name, out);
	return error || out->port ? error : -EINVAL;
}

static int make_header(struct udp_socket *udp, const struct message *message, struct packet_header *header)
{
	struct socket *socket = &udp->inet.socket;
	int error = find_destination(udp, message->name, &header->destination);
	if (error)
		return error;
	int route = inet_route(&udp->inet, &header->destination.address, &header->source.address);
	if (route < 0 || route == ROUTE_OUTSIDE)
		return route < 0 ? route : -EPERM;
	error = route == ROUTE_SHARED ? check_way_out(udp, &header->destination) : 0;
	if (error)
		return error;
	header->protocol = socket->protocol;
	header->source.port = udp->inet.local.port;
	bool ipv4 = address_is_ipv4(&header->destination.address);
	header->hops = socket_option(socket, ipv4 ? OPTION_IPV4_HOPS : OPTION_IPV6_HOPS);
	header->traffic_class = socket_option(socket, ipv4 ? OPTION_IPV4_CLASS : OPTION_IPV6_CLASS);
	return udp_read_control(message->control, header);
}

static int add_corked(struct udp_socket *udp, const struct datagram *part, const struct packet_header *header)
{
	size_t total = udp->corked_bytes.length + part->length;
	if (budget_limit(total) < total || byte_queue_add(&udp->corked_bytes, part->data, part->length))
		return -ENOBUFS;
	budget_charge(part->length);
	udp->corked = true;
	udp->corked_header = *header;
	return 0;
}

static long udp_send(struct socket *socket, struct message *message)
{
	struct udp_socket *udp = udp_of(socket);
	if (inet_ensure_open_port(&udp->inet) < 0)
		return -ENOBUFS;
	if (message->flags & MSG_OOB)
		return -EOPNOTSUPP;
	struct packet_header header = udp->corked_header;
	int error = udp->corked ? 0 : make_header(udp, message, &header);
	if (error)
		return error;
	size_t size = io_left(message->io);
	if (udp->corked_bytes.length + size >
	    (address_is_ipv4(&header.destination.address) ? LARGEST_OVER_IPV4 : LARGEST_OVER_IPV6)) {
		drop_corked(udp);
		return -EMSGSIZE;
	}
	if (socket->error || socket->write_shut)
		return socket->error ? socket_take_error(socket) : -EPIPE;

	SCOPED_DATAGRAM struct datagram *datagram = NULL;
	error = datagram_from_io(message->io, &datagram);
	if (error)
		return error;
	bool more = message->flags & MSG_MORE || socket_option(socket, OPTION_UDP_CORK);
	if (!more && !udp->corked) {
		error = transmit(udp, TAKE(datagram), &header);
		if (error)
			io_rewind(message->io, size);
		return error ? error : (long)size;
	}
	error = add_corked(udp, datagram, &header);
	if (!error && !more)
		uncork(udp);
	return error ? error : (long)size;
}

static long receive_refused(struct udp_socket *udp, struct message *message)
{
	struct socket *socket = &udp->inet.socket;
	message->result_flags |= MSG_ERRQUEUE;
	long result = datagram_receive(socket, &udp->refused, message, udp_describe_refusal);
	if (result != -EAGAIN)
		socket->error = udp->refused.count ? -ECONNREFUSED : 0;
	return result;
}

static long udp_receive(struct socket *socket, struct message *message)
{
	if (message->flags & MSG_ERRQUEUE)
		return receive_refused(udp_of(socket), message);
	if (socket->error)
		return socket_take_error(socket);
	long result = datagram_receive(socket, &socket->datagrams, message, udp_describe);
	return result == -EAGAIN && socket->read_shut && socket_deadline(socket, NEVER, message->flags)
		       ? 0
		       : result;
}

static int udp_connect(struct socket *socket, struct task *task, const struct socket_name *name)
{
	struct inet_socket *self = inet_of(socket);
	if (name->length < sizeof(name->family))
		return -EINVAL;
	if (name->family == AF_UNSPEC) {
		inet_disconnect(self);
		return 0;
	}
	struct ip_endpoint destination;
	struct ip_address source;
	int error = inet_parse_name(self, name, &destination);
	if (error)
		return error;
	// Programs connect to an outside address to learn their own, so that works even though sending will
	// not.
	int route = inet_route(self, &destination.address, &source);
	if (route == ROUTE_SHARED && address_is_unspecified(&source))
		route = net_client_route(network_gofer(), &destination, &source);
	if (route < 0)
		return route;
	if (inet_ensure_open_port(self) < 0)
		return -EAGAIN;
	self->local.address = source;
	self->remote = destination;
	return 0;
}

static int udp_name(struct socket *socket, bool of_peer, struct socket_name *out)
{
	const struct inet_socket *self = inet_of(socket);
	*out = inet_format_name(socket->family, of_peer ? &self->remote : &self->local);
	return of_peer && !self->remote.port ? -ENOTCONN : 0;
}

// It takes effect even where it fails, which is how programs wake a thread that waits on an unconnected
// socket.
static int udp_shutdown(struct socket *socket, bool reading, bool writing)
{
	socket->read_shut |= reading;
	socket->write_shut |= writing;
	socket_wake(socket, socket_poll_state(socket) | POLL_WRITABLE);
	return inet_of(socket)->remote.port ? 0 : -ENOTCONN;
}

static uint32_t udp_poll(struct socket *socket)
{
	return socket_poll_state(socket) |
	       (inet_of(socket)->shared.is_congested ? 0 : POLL_WRITABLE | POLLWRBAND) |
	       (socket->datagrams.count ? POLL_READABLE : 0) | (udp_of(socket)->refused.count ? POLLERR : 0);
}

static void udp_option_changed(struct socket *socket, enum option option)
{
	shared_option_changed(inet_of(socket), option);
	if (option == OPTION_UDP_CORK && !socket_option(socket, option) && udp_of(socket)->corked)
		uncork(udp_of(socket));
}

static void udp_close(struct socket *socket)
{
	drop_corked(udp_of(socket));
	datagram_queue_clear(&udp_of(socket)->refused);
	inet_release_port(inet_of(socket));
}

static const struct socket_ops udp_ops = {
	.bind = inet_bind,
	.connect = udp_connect,
	.name = udp_name,
	.send = udp_send,
	.receive = udp_receive,
	.shutdown = udp_shutdown,
	.poll = udp_poll,
	.option_changed = udp_option_changed,
	.close = udp_close,
};

int udp_create(int family, int protocol, struct socket **out)
{
	*out = inet_new(sizeof(struct udp_socket), &udp_ops, family, SOCK_DGRAM, protocol);
	return *out ? 0 : -ENOBUFS;
}
