// The files of /proc/net, in the layouts that netstat, lsof and language runtimes parse.
#include <inttypes.h>
#include <net/route.h>
#include <netinet/tcp.h>

#include "sentry/net/interfaces.h"
#include "sentry/net/network.h"
#include "sentry/net/tcp.h"
#include "sentry/net/unix.h"

// After <net/if.h>, which it would otherwise clash with.
#include <linux/rtnetlink.h>

// The flag of a listener, and the two states that /proc/net/unix shows.
#define UNIX_ACCEPTS 0x10000
#define UNIX_UNCONNECTED 1
#define UNIX_CONNECTED 3
#define DEVICE_COUNTERS 16
// As /proc/net/if_inet6 shows them.
#define IPV6_SCOPE_HOST 0x10
#define IPV6_SCOPE_LINK 0x20

// An address is shown as the 32-bit words that it makes in memory.
static void add_endpoint(struct buffer *text, int family, const struct ip_endpoint *endpoint)
{
	size_t skipped = family == AF_INET ? 12 : 0;
	struct cursor words =
		cursor_over(endpoint->address.bytes + skipped, sizeof(endpoint->address) - skipped);
	while (words.left)
		buffer_printf(text, "%08X", cursor_u32(&words));
	buffer_printf(text, ":%04X ", endpoint->port);
}

static int inet_state(struct socket *socket)
{
	if (socket->protocol == IPPROTO_TCP)
		return tcp_state(tcp_of(socket));
	return inet_of(socket)->remote.port ? TCP_ESTABLISHED : TCP_CLOSE;
}

static void write_inet(struct buffer *text, int family, int protocol)
{
	buffer_printf(
		text, "  sl  %s st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n",
		family == AF_INET
			? "local_address rem_address  "
			: "local_address                         remote_address                       ");
	unsigned row = 0;
	list_for_each(socket, sockets_all(), struct socket, link) {
		if (socket->family != family || socket->protocol != protocol || !inet_of(socket)->local.port)
			continue;
		int state = inet_state(socket);
		if (protocol == IPPROTO_TCP && state == TCP_CLOSE)
			continue;
		buffer_printf(text, "%4u: ", row++);
		add_endpoint(text, family, &inet_of(socket)->local);
		add_endpoint(text, family, &inet_of(socket)->remote);
		size_t waiting =
			socket->backlog_length + socket->stream.bytes.length + socket->datagrams.load;
		buffer_printf(text,
			      "%02X 00000000:%08zX 00:00000000 00000000 %5u        0 %" PRIu64
			      " 1 0000000000000000 0\n",
			      state, waiting, socket->owner, socket_number(socket));
	}
}

static void write_tcp(struct buffer *text)
{
	write_inet(text, AF_INET, IPPROTO_TCP);
}

static void write_tcp6(struct buffer *text)
{
	write_inet(text, AF_INET6, IPPROTO_TCP);
}

static void write_udp(struct buffer *text)
{
	write_inet(text, AF_INET, IPPROTO_UDP);
}

static void write_udp6(struct buffer *text)
{
	write_inet(text, AF_INET6, IPPROTO_UDP);
}

static void add_unix_name(struct buffer *text, const struct socket_name *name)
{
	size_t start = offsetof(struct sockaddr_un, sun_path);
	if (name->length <= start)
		return;
	buffer_add_u8(text, ' ');
	// A path's length counts its NUL; in an abstract name a NUL shows as @.
	for (size_t i = start; i < name->length - (name->bytes[start] != '\0'); i++)
		buffer_add_u8(text, name->bytes[i] ? name->bytes[i] : '@');
}

static void write_unix(struct buffer *text)
{
	buffer_add_text(text, "Num       RefCount Protocol Flags    Type St Inode Path\n");
	list_for_each(socket, sockets_all(), struct socket, link) {
		if (socket->family != AF_UNIX)
			continue;
		buffer_printf(text, "0000000000000000: %08X 00000000 %08X %04X %02X %5" PRIu64,
			      socket->ref.count + 1, socket->listening ? UNIX_ACCEPTS : 0, socket->type,
			      unix_of(socket)->peer ? UNIX_CONNECTED : UNIX_UNCONNECTED,
			      socket_number(socket));
		add_unix_name(text, &unix_of(socket)->name);
		buffer_add_u8(text, '\n');
	}
}

// There are no packets to count.
static void write_devices(struct buffer *text)
{
	interfaces_refresh();
	buffer_add_text(text, "Inter-|   Receive                                                |  Transmit\n"
			      " face |bytes    packets errs drop fifo frame compressed multicast"
			      "|bytes    packets errs drop fifo colls carrier compressed\n");
	for (const struct interface *interface = interface_next(NULL); interface;
	     interface = interface_next(interface)) {
		buffer_printf(text, "%6s:", interface->name);
		for (int i = 0; i < DEVICE_COUNTERS; i++)
			buffer_add_text(text, "       0");
		buffer_add_u8(text, '\n');
	}
}

static void write_routes(struct buffer *text)
{
	buffer_add_text(
		text,
		"Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT\n");
	interfaces_refresh();
	const struct interface *outward = interface_outward();
	if (!outward || !interface_gateway(outward))
		return;
	buffer_printf(text, "%s\t00000000\t%08X\t%04X\t0\t0\t0\t00000000\t0\t0\t0\n", outward->name,
		      interface_gateway(outward), RTF_UP | RTF_GATEWAY);
}

static void write_ipv6_address(struct buffer *text, const struct interface *interface,
			       const struct interface_address *own)
{
	for (size_t i = 0; i < sizeof(own->address.bytes); i++)
		buffer_printf(text, "%02x", own->address.bytes[i]);
	unsigned scope = interface_scope(own) == RT_SCOPE_HOST   ? IPV6_SCOPE_HOST
			 : interface_scope(own) == RT_SCOPE_LINK ? IPV6_SCOPE_LINK
								 : 0;
	buffer_printf(text, " %02x %02x %02x %02x %8s\n", interface->index, own->prefix, scope,
		      IFA_F_PERMANENT, interface->name);
}

static void write_ipv6_addresses(struct buffer *text)
{
	interfaces_refresh();
	for (const struct interface *interface = interface_next(NULL); interface;
	     interface = interface_next(interface))
		for (const struct interface_address *own = NULL;
		     (own = interface_next_address(interface, own));)
			if (!address_is_ipv4(&own->address))
				write_ipv6_address(text, interface, own);
}

const struct network_report network_reports[] = {
	{"dev", write_devices},
	{"if_inet6", write_ipv6_addresses},
	{"route", write_routes},
	{"tcp", write_tcp},
	{"tcp6", write_tcp6},
	{"udp", write_udp},
	{"udp6", write_udp6},
	{"unix", write_unix},
	{NULL, NULL},
};
