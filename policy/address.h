// IP addresses in binary, and what kind of place each one leads to.
#pragma once

#include <sys/socket.h>

#include "base/macros.h"

#define ADDRESS_BITS 128

// In network order. IPv4 is held as ::ffff:a.b.c.d, so that it has one form only.
struct ip_address {
	uint8_t bytes[16];
};

struct ip_endpoint {
	struct ip_address address;
	uint16_t port; // in host order
};

enum address_class {
	ADDRESS_PUBLIC,
	ADDRESS_PRIVATE,    // RFC 1918, carrier NAT, unique local and the benchmarking range
	ADDRESS_LOOPBACK,   // the unspecified address too, since connecting to it reaches this host
	ADDRESS_LINK_LOCAL, // and the clouds' metadata addresses that lie outside that range
	ADDRESS_RESERVED,   // multicast, broadcast and the unassigned
};

// Judges IPv4 inside IPv6 (mapped, compatible, NAT64, 6to4, Teredo) by the IPv4 address. It cannot know this
// host's own public addresses.
enum address_class address_classify(const struct ip_address *address);
// The IPv4 address that it carries in one of those ways, or else itself.
struct ip_address address_unwrap(const struct ip_address *address);

// Four plain decimal parts, or IPv6 without brackets or a zone.
MUST_CHECK bool address_parse(const char *text, size_t length, struct ip_address *out);
struct ip_address address_from_ipv4(const void *four_bytes);
bool address_is_ipv4(const struct ip_address *address);
bool address_equal(const struct ip_address *a, const struct ip_address *b);
bool endpoint_equal(const struct ip_endpoint *a, const struct ip_endpoint *b);
// Unlike address_classify, these two take an address as it is: 0.0.0.0 or ::, and 127.0.0.0/8 or ::1.
bool address_is_unspecified(const struct ip_address *address);
bool address_is_loopback(const struct ip_address *address);
// `prefix` counts bits of the 128, so an IPv4 /8 is 104.
bool address_in_range(const struct ip_address *address, const struct ip_address *network, unsigned prefix);

// For messages: `address_text(&address).text` lasts until the end of the statement.
struct address_text {
	char text[56];
};

struct address_text address_text(const struct ip_address *address);
// As 192.0.2.1:80 or [2001:db8::1]:80.
struct address_text endpoint_text(const struct ip_endpoint *endpoint);

// AF_INET for IPv4, else AF_INET6. Returns the length.
socklen_t endpoint_to_socket_address(const struct ip_endpoint *endpoint, struct sockaddr_storage *out);
// False for another family.
MUST_CHECK bool endpoint_from_socket_address(const struct sockaddr *address, struct ip_endpoint *out);
