// The network interfaces that the workload sees. There is always a loopback. If the policy has a network
// there is also an eth0, because getaddrinfo and many programs take a machine without one to be offline.
#pragma once

#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/in.h>

#include "policy/address.h"
#include "sentry/mm/user.h"

#define LOOPBACK_MTU 65536
#define INTERFACE_QUEUE_LENGTH 1000

struct interface {
	int index;
	const char *name;
	unsigned flags; // IFF_*
	int mtu;
	unsigned short hardware_type; // ARPHRD_*
	uint8_t hardware_address[ETH_ALEN];
	uint8_t address[4], gateway[4]; // IPv4; only the loopback has an IPv6 address, ::1
	unsigned char prefix;
};

// Each gives NULL if there is none. Indexes count from 1, without gaps.
const struct interface *interface_numbered(int index);
const struct interface *interface_named(const char *name);
// The interface that has this address, if it is one of the sandbox's own.
const struct interface *interface_owning(const struct ip_address *address);
// The one that leads outside.
const struct interface *interface_outward(void);

static inline const struct interface *interface_next(const struct interface *after)
{
	return interface_numbered(after ? after->index + 1 : 1);
}

static inline bool interface_is_loopback(const struct interface *interface)
{
	return interface->flags & IFF_LOOPBACK;
}

// Each in network order.
in_addr_t interface_address(const struct interface *interface);
in_addr_t interface_netmask(const struct interface *interface);
in_addr_t interface_broadcast(const struct interface *interface);

// The SIOCGIF* requests. Those that would change an interface give -EPERM, and any other -ENOTTY.
MUST_CHECK long interface_ioctl(struct task *task, unsigned request, struct uaddr argument);
