// The ancillary data of UDP: what a packet's headers would have said.
#include <errno.h>
#include <string.h>
#include <time.h>

#include <linux/errqueue.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "sentry/net/interfaces.h"
#include "sentry/net/udp.h"

static int read_byte_value(struct cursor data, int lowest, int *out)
{
	int value = (int)cursor_u32(&data);
	if (!cursor_finished(&data) || value < lowest || value > UINT8_MAX)
		return -EINVAL;
	// In IPv6, -1 leaves the socket's own setting.
	if (value >= 0)
		*out = value;
	return 0;
}

static int set_source(struct packet_header *header, const struct ip_address *source)
{
	if (!interface_owning(source))
		return -EINVAL;
	header->source.address = *source;
	return 0;
}

static int read_ipv4_item(struct control_item item, struct packet_header *header)
{
	struct in_pktinfo packet;
	switch (item.type) {
	case IP_TTL:
		return read_byte_value(item.data, 1, &header->hops);
	case IP_TOS:
		if (item.data.left != 1)
			return read_byte_value(item.data, 0, &header->traffic_class);
		header->traffic_class = cursor_u8(&item.data);
		return 0;
	case IP_PKTINFO:
		cursor_copy(&item.data, &packet, sizeof(packet));
		if (!cursor_finished(&item.data))
			return -EINVAL;
		struct ip_address source = address_from_ipv4(&packet.ipi_spec_dst);
		return packet.ipi_spec_dst.s_addr ? set_source(header, &source) : 0;
	default:
		return -EINVAL;
	}
}

static int read_ipv6_item(struct control_item item, struct packet_header *header)
{
	struct ip_address source;
	int ignored;
	switch (item.type) {
	case IPV6_HOPLIMIT:
		return read_byte_value(item.data, -1, &header->hops);
	case IPV6_TCLASS:
		return read_byte_value(item.data, -1, &header->traffic_class);
	case IPV6_DONTFRAG:
		return read_byte_value(item.data, 0, &ignored);
	case IPV6_PKTINFO:
		if (item.data.left < sizeof(struct in6_pktinfo))
			return -EINVAL;
		cursor_copy(&item.data, &source, sizeof(source));
		return memcmp(&source, &in6addr_any, sizeof(source)) != 0 ? set_source(header, &source) : 0;
	default:
		return -EINVAL;
	}
}

int udp_read_control(struct cursor control, struct packet_header *header)
{
	bool ipv4 = address_is_ipv4(&header->destination.address);
	struct control_item item;
	int result;
	while ((result = control_next(&control, &item)) > 0) {
		if (item.level != (ipv4 ? SOL_IP : SOL_IPV6))
			continue;
		result = ipv4 ? read_ipv4_item(item, header) : read_ipv6_item(item, header);
		if (result)
			break;
	}
	return result;
}

static int arrival_interface(const struct packet_header *header)
{
	const struct interface *interface = interface_owning(&header->destination.address);
	return interface ? interface->index : 0;
}

static void describe_ipv4(const struct socket *socket, const struct packet_header *header,
			  struct message *message)
{
	struct socket_name to = inet_format_name(AF_INET, &header->destination);
	if (socket_option(socket, OPTION_IPV4_SHOW_PACKET)) {
		struct in_pktinfo packet = {arrival_interface(header), to.ipv4.sin_addr, to.ipv4.sin_addr};
		message_add_control(message, SOL_IP, IP_PKTINFO, &packet, sizeof(packet));
	}
	if (socket_option(socket, OPTION_IPV4_SHOW_HOPS))
		message_add_control_int(message, SOL_IP, IP_TTL, header->hops);
	if (socket_option(socket, OPTION_IPV4_SHOW_CLASS))
		message_add_control(message, SOL_IP, IP_TOS, &(uint8_t){header->traffic_class}, 1);
	if (socket_option(socket, OPTION_IPV4_SHOW_DESTINATION))
		message_add_control(message, SOL_IP, IP_ORIGDSTADDR, to.bytes, to.length);
}

void udp_describe(struct socket *socket, const struct datagram *datagram, struct message *message)
{
	const struct packet_header *header = &datagram->header;
	struct socket_name to = inet_format_name(AF_INET6, &header->destination);
	if (socket_option(socket, OPTION_IPV6_SHOW_PACKET)) {
		struct in6_pktinfo packet = {to.ipv6.sin6_addr, arrival_interface(header)};
		message_add_control(message, SOL_IPV6, IPV6_PKTINFO, &packet, sizeof(packet));
	}
	if (address_is_ipv4(&header->destination.address)) {
		describe_ipv4(socket, header, message);
		return;
	}
	if (socket_option(socket, OPTION_IPV6_SHOW_HOPS))
		message_add_control_int(message, SOL_IPV6, IPV6_HOPLIMIT, header->hops);
	if (socket_option(socket, OPTION_IPV6_SHOW_CLASS))
		message_add_control_int(message, SOL_IPV6, IPV6_TCLASS, header->traffic_class);
	if (socket_option(socket, OPTION_IPV6_SHOW_DESTINATION))
		message_add_control(message, SOL_IPV6, IPV6_ORIGDSTADDR, to.bytes, to.length);
}

void udp_describe_refusal(struct socket *socket, const struct datagram *datagram, struct message *message)
{
	const struct ip_address *destination = &datagram->header.destination.address;
	bool ipv4 = address_is_ipv4(destination);
	struct socket_name offender =
		inet_format_name(socket->family, &(struct ip_endpoint){*destination, 0});
	struct {
		struct sock_extended_err error;
		struct sockaddr_in6 offender;
	} report = {
		.error.ee_errno = ECONNREFUSED,
		.error.ee_origin = ipv4 ? SO_EE_ORIGIN_ICMP : SO_EE_ORIGIN_ICMP6,
		.error.ee_type = ipv4 ? ICMP_DEST_UNREACH : ICMP6_DST_UNREACH,
		.error.ee_code = ipv4 ? ICMP_PORT_UNREACH : ICMP6_DST_UNREACH_NOPORT,
		.offender = offender.ipv6,
	};
	size_t size = sizeof(report.error) + offender.length;
	if (socket->family == AF_INET)
		message_add_control(message, SOL_IP, IP_RECVERR, &report, size);
	else
		message_add_control(message, SOL_IPV6, IPV6_RECVERR, &report, size);
}
