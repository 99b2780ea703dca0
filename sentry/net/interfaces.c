#include "sentry/net/interfaces.h"

#include <net/if_arp.h>
#include <string.h>

#include "gofer/net/client.h"
#include "sentry/net/network.h"

// After <net/if.h>, which it would otherwise clash with.
#include <linux/rtnetlink.h>

#define IPV4(...) \
	{ \
		{ \
			[10] = 0xff, 0xff, __VA_ARGS__ \
		} \
	}

enum {
	LOOPBACK_INDEX = 1,
	OUTWARD_INDEX,
};

// eth0 is in 192.0.0.0/29, which is set aside for links inside one host, so it hides no real address.
static const struct network_layout made_up = {
	.interface_count = 2,
	.address_count = 3,
	.first_open_port = IPPORT_RESERVED,
	.interfaces = {{
			       .index = LOOPBACK_INDEX,
			       .name = "lo",
			       .flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING,
			       .mtu = LOOPBACK_MTU,
			       .hardware_type = ARPHRD_LOOPBACK,
		       },
		       {
			       .index = OUTWARD_INDEX,
			       .name = "eth0",
			       .flags = IFF_UP | IFF_BROADCAST | IFF_RUNNING,
			       .mtu = ETHERMTU,
			       .hardware_type = ARPHRD_ETHER,
			       .hardware_address = {2, 0, 192, 0, 0, 2},
			       .gateway = {192, 0, 0, 1},
		       }},
	.addresses = {{LOOPBACK_INDEX, 8, IPV4(127, 0, 0, 1)},
		      {LOOPBACK_INDEX, 128, {{[15] = 1}}},
		      {OUTWARD_INDEX, 29, IPV4(192, 0, 0, 2)}},
};

static struct network_layout engines;
static const struct network_layout *layout = &made_up;

void interfaces_refresh(void)
{
	struct network_layout told;
	if (network_share() == SHARE_NOTHING || net_client_describe(network_gofer(), &told) < 0 ||
	    !told.interface_count)
		return;
	engines = told;
	layout = &engines;
	// A policy's names stand for IPv4 addresses, which need a way out even where the engine gave none.
	if (network_share() == SHARE_LOOPBACK && !interface_first_address(interface_outward(), true))
		layout = &made_up;
}

void interfaces_load(void)
{
	if (!engines.interface_count)
		interfaces_refresh();
}

unsigned interfaces_first_open_port(void)
{
	return (engines.interface_count ? &engines : &made_up)->first_open_port;
}

const struct interface *interface_next(const struct interface *after)
{
	const struct interface *next = after ? after + 1 : layout->interfaces;
	return next < layout->interfaces + (network_gofer() ? layout->interface_count : 1) ? next : NULL;
}

const struct interface *interface_numbered(int index)
{
	const struct interface *interface = interface_next(NULL);
	while (interface && interface->index != index)
		interface = interface_next(interface);
	return interface;
}

const struct interface *interface_named(const char *name)
{
	const struct interface *interface = interface_next(NULL);
	while (interface && strcmp(interface->name, name) != 0)
		interface = interface_next(interface);
	return interface;
}

const struct interface *interface_outward(void)
{
	const struct interface *best = NULL;
	for (const struct interface *interface = interface_next(NULL); interface;
	     interface = interface_next(interface)) {
		if (interface_gateway(interface))
			return interface;
		if (!best && !interface_is_loopback(interface) && interface_next_address(interface, NULL))
			best = interface;
	}
	return best;
}

const struct interface *interface_owning(const struct ip_address *address)
{
	if (address_is_loopback(address))
		return interface_numbered(LOOPBACK_INDEX);
	for (uint32_t i = 0; i < layout->address_count; i++)
		if (address_equal(address, &layout->addresses[i].address))
			return interface_numbered(layout->addresses[i].index);
	return NULL;
}

const struct interface_address *interface_next_address(const struct interface *interface,
						       const struct interface_address *after)
{
	const struct interface_address *end = layout->addresses + layout->address_count;
	for (const struct interface_address *own = after ? after + 1 : layout->addresses;
	     interface && own < end; own++)
		if (own->index == interface->index)
			return own;
	return NULL;
}

const struct interface_address *interface_first_address(const struct interface *interface, bool ipv4)
{
	const struct interface_address *own = interface_next_address(interface, NULL);
	while (own && (address_is_ipv4(&own->address) != ipv4 || interface_scope(own) == RT_SCOPE_LINK))
		own = interface_next_address(interface, own);
	return own;
}

in_addr_t interface_gateway(const struct interface *interface)
{
	in_addr_t address;
	memcpy(&address, interface->gateway, sizeof(address));
	return address;
}

in_addr_t interface_ipv4(const struct interface_address *own)
{
	in_addr_t address;
	memcpy(&address, &own->address.bytes[12], sizeof(address));
	return address;
}

in_addr_t interface_netmask(const struct interface_address *own)
{
	return htonl(~(uint32_t)((uint64_t)UINT32_MAX >> min_size(own->prefix, 32)));
}

in_addr_t interface_broadcast(const struct interface_address *own)
{
	return own->index == LOOPBACK_INDEX ? 0 : interface_ipv4(own) | ~interface_netmask(own);
}

unsigned char interface_scope(const struct interface_address *own)
{
	if (address_is_loopback(&own->address))
		return RT_SCOPE_HOST;
	return address_in_range(&own->address, &(struct ip_address){{0xfe, 0x80}}, 10) ? RT_SCOPE_LINK
										       : RT_SCOPE_UNIVERSE;
}
