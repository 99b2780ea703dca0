// The ioctls that list and describe interfaces. None changes anything.
#include <errno.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "sentry/net/interfaces.h"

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
		const struct interface_address *own = interface_first_address(interface, true);
		if (!own)
			continue;
		struct ifreq entry;
		memset(&entry, 0, sizeof(entry));
		snprintf(entry.ifr_name, sizeof(entry.ifr_name), "%s", interface->name);
		set_address(&entry, interface_ipv4(own));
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

static int describe_address(const struct interface_address *own, unsigned request, struct ifreq *entry)
{
	if (!own)
		return -EADDRNOTAVAIL;
	if (request == SIOCGIFNETMASK)
		set_address(entry, interface_netmask(own));
	else
		set_address(entry,
			    request == SIOCGIFBRDADDR ? interface_broadcast(own) : interface_ipv4(own));
	return 0;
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
	case SIOCGIFNETMASK:
	case SIOCGIFBRDADDR:
		return describe_address(interface_first_address(interface, true), request, entry);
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
	if (request < SIOCADDRT || request > SIOCSIFMAP)
		return -ENOTTY;
	interfaces_refresh();
	if (request == SIOCGIFCONF)
		return list_interfaces(task, argument);
	struct ifreq entry;
	if (copy_from_user(task, &entry, argument, sizeof(entry)))
		return -EFAULT;
	entry.ifr_name[IFNAMSIZ - 1] = '\0';
	const struct interface *interface = request == SIOCGIFNAME ? interface_numbered(entry.ifr_ifindex)
								   : interface_named(entry.ifr_name);
	int error = interface ? describe(interface, request, &entry) : -ENODEV;
	return error ? error : copy_to_user(task, argument, &entry, sizeof(entry));
}
