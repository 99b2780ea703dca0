// The answers of NETLINK_ROUTE.
#include <errno.h>
#include <string.h>

#include "sentry/net/interfaces.h"
#include "sentry/net/netlink.h"

// After <net/if.h>, which they would otherwise clash with.
#include <linux/if.h>
#include <linux/rtnetlink.h>

// The types of message come in fours: new, delete, get and set.
#define VERB_MASK 3
#define VERB_GET (RTM_GETLINK & VERB_MASK)

static void add_attribute(struct buffer *reply, int type, const void *data, size_t size)
{
	struct rtattr header = {RTA_LENGTH(size), type};
	buffer_add(reply, &header, sizeof(header));
	buffer_add(reply, data, size);
	buffer_add(reply, (char[RTA_ALIGNTO]){0}, RTA_ALIGN(size) - size);
}

static void add_number(struct buffer *reply, int type, uint32_t number)
{
	add_attribute(reply, type, &number, sizeof(number));
}

static void add_text(struct buffer *reply, int type, const char *text)
{
	add_attribute(reply, type, text, strlen(text) + 1);
}

static void add_link(const struct netlink_request *request, const struct interface *interface,
		     struct buffer *reply)
{
	bool loopback = interface_is_loopback(interface), is_running = interface->flags & IFF_RUNNING;
	uint8_t broadcast[ETH_ALEN], state = loopback     ? IF_OPER_UNKNOWN
					     : is_running ? IF_OPER_UP
							  : IF_OPER_DOWN;
	memset(broadcast, loopback ? 0 : 0xff, sizeof(broadcast));
	struct ifinfomsg link = {.ifi_type = interface->hardware_type,
				 .ifi_index = interface->index,
				 .ifi_flags = interface->flags | (is_running ? IFF_LOWER_UP : 0)};
	size_t start = netlink_begin(reply, request, RTM_NEWLINK, &link, sizeof(link));
	add_text(reply, IFLA_IFNAME, interface->name);
	add_number(reply, IFLA_TXQLEN, INTERFACE_QUEUE_LENGTH);
	add_attribute(reply, IFLA_OPERSTATE, &state, sizeof(state));
	add_number(reply, IFLA_MTU, interface->mtu);
	add_number(reply, IFLA_GROUP, 0);
	add_text(reply, IFLA_QDISC, "noqueue");
	add_attribute(reply, IFLA_ADDRESS, interface->hardware_address, ETH_ALEN);
	add_attribute(reply, IFLA_BROADCAST, broadcast, sizeof(broadcast));
	add_attribute(reply, IFLA_STATS, &(struct rtnl_link_stats){0}, sizeof(struct rtnl_link_stats));
	netlink_end(reply, start);
}

static bool wants_family(const struct netlink_request *request, int family)
{
	struct cursor payload = request->payload;
	int asked = cursor_u8(&payload);
	return asked == family || (asked != AF_INET && asked != AF_INET6);
}

// Attributes keep Linux's order: Go takes the first one for the address, whatever its type.
static void add_address(const struct netlink_request *request, const struct interface *interface,
			const struct interface_address *own, struct buffer *reply)
{
	struct ifaddrmsg address = {
		.ifa_family = address_is_ipv4(&own->address) ? AF_INET : AF_INET6,
		.ifa_prefixlen = own->prefix,
		.ifa_flags = IFA_F_PERMANENT,
		.ifa_scope = interface_scope(own),
		.ifa_index = interface->index,
	};
	if (!wants_family(request, address.ifa_family))
		return;
	size_t start = netlink_begin(reply, request, RTM_NEWADDR, &address, sizeof(address));
	if (address.ifa_family == AF_INET) {
		add_number(reply, IFA_ADDRESS, interface_ipv4(own));
		add_number(reply, IFA_LOCAL, interface_ipv4(own));
		if (!interface_is_loopback(interface))
			add_number(reply, IFA_BROADCAST, interface_broadcast(own));
		add_text(reply, IFA_LABEL, interface->name);
	} else {
		add_attribute(reply, IFA_ADDRESS, &own->address, sizeof(own->address));
	}
	struct ifa_cacheinfo forever = {.ifa_prefered = UINT32_MAX, .ifa_valid = UINT32_MAX};
	add_attribute(reply, IFA_CACHEINFO, &forever, sizeof(forever));
	netlink_end(reply, start);
}

static void add_addresses(const struct netlink_request *request, const struct interface *interface,
			  struct buffer *reply)
{
	for (const struct interface_address *own = NULL; (own = interface_next_address(interface, own));)
		add_address(request, interface, own, reply);
}

static void add_default_route(const struct netlink_request *request, const struct interface *interface,
			      struct buffer *reply)
{
	if (!interface_gateway(interface) || !wants_family(request, AF_INET))
		return;
	struct rtmsg route = {.rtm_family = AF_INET,
			      .rtm_table = RT_TABLE_MAIN,
			      .rtm_protocol = RTPROT_BOOT,
			      .rtm_type = RTN_UNICAST};
	size_t start = netlink_begin(reply, request, RTM_NEWROUTE, &route, sizeof(route));
	add_number(reply, RTA_TABLE, RT_TABLE_MAIN);
	add_attribute(reply, RTA_GATEWAY, interface->gateway, sizeof(interface->gateway));
	add_number(reply, RTA_OIF, interface->index);
	netlink_end(reply, start);
}

// By its index, or else by a name among the attributes.
static const struct interface *find_link(struct cursor payload)
{
	struct ifinfomsg link;
	cursor_copy(&payload, &link, sizeof(link));
	if (link.ifi_index)
		return interface_numbered(link.ifi_index);
	for (;;) {
		struct rtattr header;
		cursor_copy(&payload, &header, sizeof(header));
		size_t size = header.rta_len - sizeof(header);
		if (payload.failed || size > payload.left)
			return NULL;
		if (header.rta_type == IFLA_IFNAME) {
			char name[IFNAMSIZ] = {0};
			cursor_copy(&payload, name, min_size(size, sizeof(name) - 1));
			return interface_named(name);
		}
		cursor_take(&payload, RTA_ALIGN(size));
	}
}

int netlink_route_answer(const struct netlink_request *request, struct buffer *reply)
{
	int type = request->header.nlmsg_type;
	if (type > RTM_MAX)
		return -EOPNOTSUPP;
	if ((type & VERB_MASK) != VERB_GET)
		return -EPERM;
	if (!netlink_is_dump(request)) {
		if (type != RTM_GETLINK)
			return -EOPNOTSUPP;
		const struct interface *interface = find_link(request->payload);
		if (interface)
			add_link(request, interface, reply);
		return interface ? 0 : -ENODEV;
	}
	// Any other table, such as that of neighbours, is empty.
	for (const struct interface *interface = interface_next(NULL); interface;
	     interface = interface_next(interface)) {
		if (type == RTM_GETLINK)
			add_link(request, interface, reply);
		else if (type == RTM_GETADDR)
			add_addresses(request, interface, reply);
		else if (type == RTM_GETROUTE)
			add_default_route(request, interface, reply);
	}
	return 0;
}
