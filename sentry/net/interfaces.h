// The network interfaces that the workload sees. There is always a loopback. If the policy has a network
// there is also an eth0, because getaddrinfo and many programs take a machine without one to be offline. A
// container sees those of its engine's namespace instead.
#pragma once

#include <netinet/in.h>

#include "gofer/net/layout.h"
#include "sentry/mm/user.h"

#define LOOPBACK_MTU 65536
#define INTERFACE_QUEUE_LENGTH 1000

// An engine may change a container's at any time. The first asks for them again, and the second only if that
// has never been done. Both sleep.
void interfaces_refresh(void);
void interfaces_load(void);
// Ports below it take CAP_NET_BIND_SERVICE.
unsigned interfaces_first_open_port(void);

// Each gives NULL if there is none. Walks start from NULL.
const struct interface *interface_next(const struct interface *after);
const struct interface *interface_numbered(int index);
const struct interface *interface_named(const char *name);
// The interface that has this address, if it is one of the sandbox's own.
const struct interface *interface_owning(const struct ip_address *address);
// The one that leads outside.
const struct interface *interface_outward(void);
// The interface may be NULL.
const struct interface_address *interface_next_address(const struct interface *interface,
						       const struct interface_address *after);
// Of one family, and not link-local if that is IPv6.
const struct interface_address *interface_first_address(const struct interface *interface, bool ipv4);

static inline bool interface_is_loopback(const struct interface *interface)
{
	return interface->flags & IFF_LOOPBACK;
}

// Each in network order. The gateway is 0 if there is none.
in_addr_t interface_gateway(const struct interface *interface);
in_addr_t interface_ipv4(const struct interface_address *own);
in_addr_t interface_netmask(const struct interface_address *own);
in_addr_t interface_broadcast(const struct interface_address *own);
// An RT_SCOPE_* value.
unsigned char interface_scope(const struct interface_address *own);

// The SIOCGIF* requests. Those that would change an interface give -EPERM, and any other -ENOTTY.
MUST_CHECK long interface_ioctl(struct task *task, unsigned request, struct uaddr argument);
