// What passes between a port's socket and its channel, but for connections. A datagram that finds no room is
// dropped, as on any network.
#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <time.h>

#include <linux/errqueue.h>

#include "base/host.h"
#include "gofer/net/ports.h"
#include "gofer/net/protocol.h"
#include "gofer/net/sharing.h"

#define DATAGRAMS_PER_TURN 32

// The loop's lock is held throughout, so one serves all.
static struct {
	struct port_message header;
	char data[PORT_LARGEST_DATAGRAM];
} packet;

union control {
	struct cmsghdr header;
	char space[256];
};

static void read_control(struct msghdr *message)
{
	for (struct cmsghdr *item = CMSG_FIRSTHDR(message); item; item = CMSG_NXTHDR(message, item)) {
		bool is_ipv4 = item->cmsg_level == IPPROTO_IP;
		const void *data = CMSG_DATA(item);
		if (is_ipv4 && item->cmsg_type == IP_PKTINFO)
			packet.header.local = address_from_ipv4(&((const struct in_pktinfo *)data)->ipi_addr);
		else if (!is_ipv4 && item->cmsg_type == IPV6_PKTINFO)
			memcpy(&packet.header.local, data, sizeof(packet.header.local));
		else if (item->cmsg_type == (is_ipv4 ? IP_RECVERR : IPV6_RECVERR))
			packet.header.is_refusal =
				((const struct sock_extended_err *)data)->ee_errno == ECONNREFUSED;
	}
}

// False if there was nothing. `flags` is 0 or MSG_ERRQUEUE.
static bool take_one(struct port *port, int flags)
{
	struct sockaddr_storage name = {0};
	union control control;
	struct iovec part = {packet.data, sizeof(packet.data)};
	struct msghdr message = {&name, sizeof(name), &part, 1, &control, sizeof(control), 0};
	long got = host_result(recvmsg(port->socket.fd, &message, flags));
	if (got < 0)
		return false;
	memset(&packet.header, 0, sizeof(packet.header));
	read_control(&message);
	if (endpoint_from_socket_address((struct sockaddr *)&name, &packet.header.peer) &&
	    (!flags || packet.header.is_refusal))
		send(port->channel.fd, &packet, sizeof(packet.header) + (size_t)got, MSG_NOSIGNAL);
	return true;
}

void port_take_datagrams(struct port *port)
{
	for (int i = 0; i < DATAGRAMS_PER_TURN && (take_one(port, 0) || take_one(port, MSG_ERRQUEUE)); i++)
		continue;
}

static void choose_source(struct msghdr *message, union control *control, const struct ip_address *source)
{
	struct in_pktinfo ipv4 = {0};
	struct in6_pktinfo ipv6 = {0};
	memcpy(&ipv4.ipi_spec_dst, &source->bytes[12], sizeof(ipv4.ipi_spec_dst));
	memcpy(&ipv6.ipi6_addr, source, sizeof(ipv6.ipi6_addr));
	bool is_ipv4 = address_is_ipv4(source);
	size_t size = is_ipv4 ? sizeof(ipv4) : sizeof(ipv6);
	control->header.cmsg_len = CMSG_LEN(size);
	control->header.cmsg_level = is_ipv4 ? IPPROTO_IP : IPPROTO_IPV6;
	control->header.cmsg_type = is_ipv4 ? IP_PKTINFO : IPV6_PKTINFO;
	memcpy(CMSG_DATA(&control->header), is_ipv4 ? (void *)&ipv4 : (void *)&ipv6, size);
	message->msg_control = control;
	message->msg_controllen = CMSG_SPACE(size);
}

static void send_one(struct port *port, size_t size)
{
	struct sockaddr_storage name;
	union control control = {.space = {0}};
	struct msghdr message = {&name, endpoint_to_socket_address(&packet.header.peer, &name),
				 &(struct iovec){packet.data, size}, .msg_iovlen = 1};
	if (!address_is_unspecified(&packet.header.local))
		choose_source(&message, &control, &packet.header.local);
	// The first call may only bring up an earlier datagram's error.
	if (sendmsg(port->socket.fd, &message, 0) < 0)
		sendmsg(port->socket.fd, &message, 0);
}

int port_read_channel(struct port *port)
{
	for (int i = 0; i < DATAGRAMS_PER_TURN; i++) {
		long got = host_result(recv(port->channel.fd, &packet, sizeof(packet), 0));
		// That only says that the Sentry left something unread. What it sent is still there.
		if (got == -ECONNRESET)
			continue;
		if (got == 1) {
			sharing_set_reuse(port->socket.fd, *(const uint8_t *)&packet);
			continue;
		}
		if (got < (long)sizeof(packet.header) || !port->is_udp)
			return got == -EAGAIN ? 0 : -EPIPE;
		if (sharing_allows(port->policy, &packet.header.peer)) {
			send_one(port, (size_t)got - sizeof(packet.header));
		} else {
			packet.header.is_refusal = true;
			send(port->channel.fd, &packet, (size_t)got, MSG_NOSIGNAL);
		}
	}
	return 1;
}
