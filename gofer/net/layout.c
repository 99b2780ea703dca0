#include "gofer/net/layout.h"

#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <netpacket/packet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/host.h"

static uint32_t first_open_port = IPPORT_RESERVED;

void layout_start(void)
{
	char text[16] = "";
	SCOPED_FD int fd = open("/proc/sys/net/ipv4/ip_unprivileged_port_start", O_RDONLY | O_CLOEXEC);
	if (fd >= 0 && read(fd, text, sizeof(text) - 1) > 0)
		first_open_port = (uint32_t)strtoul(text, NULL, 10);
}

static void add_interface(struct network_layout *layout, const struct ifaddrs *entry, int any_socket)
{
	// An interface with no hardware address, such as a tunnel, is listed with no address at all.
	const struct sockaddr_ll *link = (const void *)entry->ifa_addr;
	struct ifreq request = {0};
	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", entry->ifa_name);
	if (layout->interface_count == LAYOUT_MAX_INTERFACES || ioctl(any_socket, SIOCGIFINDEX, &request) < 0)
		return;
	struct interface *interface = &layout->interfaces[layout->interface_count++];
	memcpy(interface->name, request.ifr_name, sizeof(interface->name));
	interface->index = request.ifr_ifindex;
	interface->flags = entry->ifa_flags;
	interface->mtu = ioctl(any_socket, SIOCGIFMTU, &request) == 0 ? request.ifr_mtu : ETHERMTU;
	interface->hardware_type = link ? link->sll_hatype : ARPHRD_NONE;
	if (link)
		memcpy(interface->hardware_address, link->sll_addr, min_size(link->sll_halen, ETH_ALEN));
}

static unsigned prefix_of(const struct sockaddr *netmask)
{
	struct ip_endpoint mask;
	if (!netmask || !endpoint_from_socket_address(netmask, &mask))
		return 0;
	unsigned bits = 0;
	for (size_t i = netmask->sa_family == AF_INET ? 12 : 0; i < sizeof(mask.address.bytes); i++)
		bits += (unsigned)__builtin_popcount(mask.address.bytes[i]);
	return bits;
}

static void add_address(struct network_layout *layout, const struct ifaddrs *entry)
{
	struct ip_endpoint own;
	if (layout->address_count == LAYOUT_MAX_ADDRESSES ||
	    !endpoint_from_socket_address(entry->ifa_addr, &own))
		return;
	// A further address may be labelled as eth0:1.
	size_t length = strcspn(entry->ifa_name, ":");
	for (uint32_t i = 0; i < layout->interface_count; i++) {
		const struct interface *interface = &layout->interfaces[i];
		if (strlen(interface->name) == length &&
		    memcmp(interface->name, entry->ifa_name, length) == 0)
			layout->addresses[layout->address_count++] = (struct interface_address){
				interface->index, prefix_of(entry->ifa_netmask), own.address};
	}
}

static void note_route(struct network_layout *layout, const struct nlmsghdr *message)
{
	const struct rtmsg *route = NLMSG_DATA(message);
	if (route->rtm_dst_len || route->rtm_table != RT_TABLE_MAIN)
		return;
	const void *gateway = NULL;
	int index = 0, left = (int)RTM_PAYLOAD(message);
	for (const struct rtattr *item = RTM_RTA(route); RTA_OK(item, left); item = RTA_NEXT(item, left)) {
		if (item->rta_type == RTA_GATEWAY)
			gateway = RTA_DATA(item);
		else if (item->rta_type == RTA_OIF)
			memcpy(&index, RTA_DATA(item), sizeof(index));
	}
	for (uint32_t i = 0; gateway && i < layout->interface_count; i++)
		if (layout->interfaces[i].index == index)
			memcpy(layout->interfaces[i].gateway, gateway, sizeof(layout->interfaces[i].gateway));
}

static void add_gateways(struct network_layout *layout, int netlink)
{
	struct {
		struct nlmsghdr header;
		struct rtmsg route;
	} request = {{sizeof(request), RTM_GETROUTE, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
		     {.rtm_family = AF_INET}};
	_Alignas(struct nlmsghdr) char reply[8 * KIB];
	long left = send(netlink, &request, sizeof(request), 0);
	while (left >= 0 && (left = recv(netlink, reply, sizeof(reply), 0)) > 0) {
		for (const struct nlmsghdr *message = (void *)reply; NLMSG_OK(message, left);
		     message = NLMSG_NEXT(message, left)) {
			if (message->nlmsg_type != RTM_NEWROUTE)
				return;
			note_route(layout, message);
		}
	}
}

int layout_read(struct network_layout *out)
{
	struct ifaddrs *entries;
	SCOPED_FD int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	if (netlink < 0 || getifaddrs(&entries) < 0)
		return host_error();
	memset(out, 0, sizeof(*out));
	out->first_open_port = first_open_port;
	// The interfaces come before the addresses.
	for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
		if (!entry->ifa_addr || entry->ifa_addr->sa_family == AF_PACKET)
			add_interface(out, entry, netlink);
		else
			add_address(out, entry);
	}
	freeifaddrs(entries);
	add_gateways(out, netlink);
	return 0;
}
