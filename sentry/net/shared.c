#include "sentry/net/shared.h"

#include <errno.h>
#include <netinet/ip.h>
#include <sys/epoll.h>

#include "base/host.h"
#include "base/passing.h"
#include "gofer/net/client.h"
#include "gofer/net/protocol.h"
#include "sentry/net/limits.h"
#include "sentry/net/network.h"
#include "sentry/net/tcp.h"
#include "sentry/net/udp.h"

#define MESSAGES_PER_TURN 128
#define CHANNEL_EVENTS (EPOLLIN | EPOLLOUT)

bool shared_reaches(const struct ip_address *destination)
{
	return network_share() == SHARE_ALL ||
	       (network_share() == SHARE_LOOPBACK && address_is_loopback(destination));
}

bool shared_would_bind(const struct inet_socket *socket, const struct ip_address *address)
{
	return network_share() != SHARE_NOTHING && socket->socket.protocol != IPPROTO_UDPLITE &&
	       (shared_reaches(address) || address_is_unspecified(address));
}

// A flood must not keep the kernel lock. A watch that starts on a ready descriptor is called.
static void come_back_later(struct inet_socket *socket)
{
	int fd = socket->shared.channel.fd;
	host_watch_stop(&socket->shared.channel);
	if (host_watch_start(&socket->shared.channel, fd, CHANNEL_EVENTS) < 0)
		host_close(&fd);
}

void shared_admit(struct socket *listener)
{
	struct inet_socket *inet = inet_of(listener);
	while (shared_is_bound(inet) && listener->listening && !socket_backlog_is_full(listener)) {
		struct port_message arrival;
		int stream = -1;
		if (read_with_descriptor(inet->shared.channel.fd, &arrival, sizeof(arrival), MSG_DONTWAIT,
					 &stream) <= 0)
			return;
		if (stream >= 0)
			outside_admit(listener, stream, &arrival.peer,
				      &(struct ip_endpoint){arrival.local, inet->local.port});
	}
}

// False if there was none.
static bool receive_datagram(struct inet_socket *socket)
{
	// The kernel lock is held throughout, so one buffer serves all.
	static struct {
		struct port_message header;
		char data[PORT_LARGEST_DATAGRAM];
	} packet;
	long size = recv(socket->shared.channel.fd, &packet, sizeof(packet), MSG_DONTWAIT) -
		    (long)sizeof(packet.header);
	struct datagram *datagram = size < 0 ? NULL : datagram_from_bytes(packet.data, (size_t)size);
	if (!datagram)
		return size >= 0;
	struct ip_endpoint own = {packet.header.local, socket->local.port}, peer = packet.header.peer;
	bool is_refusal = packet.header.is_refusal;
	datagram->header = (struct packet_header){is_refusal ? own : peer, is_refusal ? peer : own,
						  IPPROTO_UDP, .hops = IPDEFTTL};
	if (is_refusal)
		udp_on_refused(socket, datagram);
	else
		udp_on_arrived(socket, datagram);
	return true;
}

static void channel_ready(struct host_watch *watch, uint32_t events)
{
	struct inet_socket *socket = container_of(watch, struct inet_socket, shared.channel);
	if (socket->socket.type == SOCK_STREAM) {
		shared_admit(&socket->socket);
		return;
	}
	if (events & EPOLLOUT && socket->shared.is_congested) {
		socket->shared.is_congested = false;
		socket_wake(&socket->socket, POLL_WRITABLE);
	}
	int received = 0;
	while (events & EPOLLIN && received < MESSAGES_PER_TURN && receive_datagram(socket))
		received++;
	if (received == MESSAGES_PER_TURN)
		come_back_later(socket);
}

static unsigned port_flags(const struct socket *socket)
{
	return (socket->type == SOCK_DGRAM ? PORT_IS_UDP : 0) |
	       (socket_option(socket, OPTION_REUSE_ADDRESS) ? PORT_REUSES_ADDRESS : 0) |
	       (socket_option(socket, OPTION_REUSE_PORT) ? PORT_REUSES_PORT : 0) |
	       (socket_option(socket, OPTION_IPV6_ONLY) ? PORT_IS_IPV6_ONLY : 0) |
	       (socket_option(socket, OPTION_IPV4_FREE_BIND) ? PORT_BINDS_FREELY : 0);
}

int shared_bind(struct inet_socket *socket, struct ip_endpoint *endpoint)
{
	uint16_t port_before = socket->local.port;
	uint64_t handle = 0;
	SCOPED_FD int channel =
		net_client_bind(network_gofer(), endpoint, port_flags(&socket->socket), &handle);
	if (socket->local.port != port_before || shared_is_bound(socket))
		return -EALREADY;
	if (channel < 0)
		return channel;
	socket->shared = (struct shared_port){{.ready = channel_ready}, .handle = handle};
	int error = host_watch_start(&socket->shared.channel, channel, CHANNEL_EVENTS);
	if (!error)
		take_fd(&channel);
	return error;
}

void shared_option_changed(struct inet_socket *socket, enum option option)
{
	if (shared_is_bound(socket) && (option == OPTION_REUSE_ADDRESS || option == OPTION_REUSE_PORT))
		send(socket->shared.channel.fd, &(uint8_t){port_flags(&socket->socket)}, 1,
		     MSG_DONTWAIT | MSG_NOSIGNAL);
}

void shared_unbind(struct inet_socket *socket)
{
	if (!shared_is_bound(socket))
		return;
	int fd = socket->shared.channel.fd;
	host_watch_stop(&socket->shared.channel);
	// The gofer must see the end before our next request. A close alone is put off while anything else
	// holds the file, as the supervisor briefly does when it looks through our descriptors.
	shutdown(fd, SHUT_RDWR);
	host_close(&fd);
	socket->shared.is_congested = false;
}

// The socket's own backlog holds back what the gofer hands in, so the host's can be long.
int shared_listen(struct inet_socket *socket)
{
	return net_client_listen_shared(network_gofer(), socket->shared.handle, BACKLOG_LIMIT);
}

int shared_send(struct inet_socket *socket, const struct packet_header *header,
		const struct datagram *datagram)
{
	struct port_message head = {header->destination, .local = header->source.address};
	struct iovec parts[] = {{&head, sizeof(head)}, {(void *)datagram->data, datagram->length}};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts)};
	long sent = host_result(sendmsg(socket->shared.channel.fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL));
	socket->shared.is_congested = sent == -EAGAIN;
	return sent == -EAGAIN ? -EAGAIN : 0;
}
