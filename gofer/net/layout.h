// The interfaces and addresses of a network, as the net gofer tells them to the Sentry of a container.
#pragma once

#include <net/ethernet.h>
#include <net/if.h>

#include "policy/address.h"

#define LAYOUT_MAX_INTERFACES 32
#define LAYOUT_MAX_ADDRESSES 64

struct interface {
	int index;
	char name[IFNAMSIZ];
	unsigned flags; // IFF_*
	int mtu;
	unsigned short hardware_type; // ARPHRD_*
	uint8_t hardware_address[ETH_ALEN];
	uint8_t gateway[4]; // of the default IPv4 route, if that leads through it; else zero
};

struct interface_address {
	int index;       // of its interface
	unsigned prefix; // in its own family's bits
	struct ip_address address;
};

// What does not fit is left out.
struct network_layout {
	uint32_t interface_count, address_count;
	uint32_t first_open_port; // those below take a privilege
	struct interface interfaces[LAYOUT_MAX_INTERFACES];
	struct interface_address addresses[LAYOUT_MAX_ADDRESSES];
};

// ---- In the gofer.

// Reads what cannot be read after the lockdown.
void layout_start(void);
// Of its own namespace, as it is now.
MUST_CHECK int layout_read(struct network_layout *out);
