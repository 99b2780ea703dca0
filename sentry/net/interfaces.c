#include "sentry/net/interfaces.h"

#include <errno.h>
#include <linux/sockios.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "sentry/net/network.h"

#define IPV4_PREFIX_IN_IPV6 96

enum {
	LOOPBACK_INDEX = 1,
	OUTWARD_INDEX,
};

// eth0 is in 192.0.0.0/29, which is set aside for links inside one host, so it hides no real address.
static const struct interface interfaces[] = {
	{
		.index = LOOPBACK_INDEX,
		.name = "lo",
		.flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING,
		.mtu = LOOPBACK_MTU,
		.hardware_type = ARPHRD_LOOPBACK,
		.address = {127, 0, 0, 1},
		.prefix = 8,
	},
	{
		.index = OUTWARD_INDEX,
		.name = "eth0",
		.flags = IFF_UP | IFF_BROADCAST | IFF_RUNNING,
		.mtu = ETHERMTU,
		.hardware_type = ARPHRD_ETHER,
		.hardware_address = {2, 0, 192, 0, 0, 2},
		.address = {192, 0, 0, 2},
		.gateway = {192, 0, 0, 1},
		.prefix = 29,
	},
};

const struct interface *interface_numbered(int index)
{
	bool exists = index == LOOPBACK_INDEX || (index == OUTWARD_INDEX && network_gofer());
	return exists ? &interfaces[index - 1] : NULL;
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
	return interface_numbered(OUTWARD_INDEX);
}

const struct interface *interface_owning(const struct ip_address *address)
{
	if (memcmp(address, &in6addr_loopback, sizeof(*address)) == 0)
		return interface_numbered(LOOPBACK_INDEX);
	for (const struct interface *interface = interface_next(NULL); interface;
	     interface = interface_next(interface)) {
		struct ip_address own = address_from_ipv4(interface->address);
		if (interface_is_loopback(interface)
			    ? address_in_range(address, &own, IPV4_PREFIX_IN_IPV6 + interface->prefix)
			    : address_equal(address, &own))
			return interface;
	}
	return NULL;
}

in_addr_t interface_address(const struct interface *interface)
{
	in_addr_t address;
	memcpy(&address, interface->address, sizeof(address));
	return address;
}

in_addr_t interface_netmask(const struct interface *interface)
{
	return htonl(~(UINT32_MAX >> interface->prefix));
}

in_addr_t interface_broadcast(const struct interface *interface)
{
	return interface_is_loopback(interface)
		       ? 0
		       : interface_address(interface) | ~interface_netmask(interface);
}

static void set_address(struct ifreq *entry, in_addr_t address)
{
	struct sockaddr_in name = {.sin_family = AF_INET, .sin_addr = {address}};
	memcpy(&entry->ifr_addr, &name, sizeof(name));
}

static long list_interfaces(struct task *task, struct uaddr argument)
{
	struct ifconf list;
	if (copy_from_user(task, &list, argument, sizeof(list)))
		return -EFAULT;
	struct uaddr entries = uaddr_of((uintptr_t)list.ifc_buf);
	int used = 0;
	for (const struct interface *interface = interface_next(NULL); interface;
	     interface = interface_next(interface)) {
		struct ifreq entry;
		memset(&entry, 0, sizeof(entry));
		snprintf(entry.ifr_name, sizeof(entry.ifr_name), "%s", interface->name);
		set_address(&entry, interface_address(interface));
		// Without a buffer, the caller asks how large one must be.
		if (!uaddr_is_null(entries)) {
			if (list.ifc_len < used + (int)sizeof(entry))
				break;
			if (copy_to_user(task, uaddr_add(entries, used), &entry, sizeof(entry)))
				return -EFAULT;
		}
		used += sizeof(entry);
	}
	return copy_to_user(task, argument, &used, sizeof(used));
}

static int describe(const struct interface *interface, unsigned request, struct ifreq *entry)
{
	switch (request) {
	case SIOCGIFNAME:
		snprintf(entry->ifr_name, sizeof(entry->ifr_name), "%s", interface->name);
		return 0;
	case SIOCGIFINDEX:
		entry->ifr_ifindex = interface->index;
		return 0;
	case SIOCGIFFLAGS:
		entry->ifr_flags = (short)interface->flags;
		return 0;
	case SIOCGIFADDR:
	case SIOCGIFDSTADDR:
		set_address(entry, interface_address(interface));
		return 0;
	case SIOCGIFNETMASK:
		set_address(entry, interface_netmask(interface));
		return 0;
	case SIOCGIFBRDADDR:
		set_address(entry, interface_broadcast(interface));
		return 0;
	case SIOCGIFHWADDR:
		entry->ifr_hwaddr = (struct sockaddr){.sa_family = interface->hardware_type};
		memcpy(entry->ifr_hwaddr.sa_data, interface->hardware_address, ETH_ALEN);
		return 0;
	case SIOCGIFMTU:
		entry->ifr_mtu = interface->mtu;
		return 0;
	case SIOCGIFTXQLEN:
		entry->ifr_qlen = INTERFACE_QUEUE_LENGTH;
		return 0;
	case SIOCGIFMETRIC:
	case SIOCGIFMAP:
		memset(&entry->ifr_map, 0, sizeof(entry->ifr_map));
		return 0;
	case SIOCETHTOOL:
		return -EOPNOTSUPP;
	default:
		return -EPERM;
	}
}

long interface_ioctl(struct task *task, unsigned request, struct uaddr argument)
{
	if (request == SIOCGIFCONF)
		return list_interfaces(task, argument);
	if (request < SIOCADDRT || request > SIOCSIFMAP)
		return -ENOTTY;
	struct ifreq entry;
	if (copy_from_user(task, &entry, argument, sizeof(entry)))
		return -EFAULT;
	entry.ifr_name[IFNAMSIZ - 1] = '\0';
	const struct interface *interface = request == SIOCGIFNAME ? interface_numbered(entry.ifr_ifindex)
								   : interface_named(entry.ifr_name);
	int error = interface ? describe(interface, request, &entry) : -ENODEV;
	return error ? error : copy_to_user(task, argument, &entry, sizeof(entry));
}
