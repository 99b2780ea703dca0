#include "policy/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#define IPV4_OFFSET 12
#define IPV4(a, b, c, d, bits) {{[10] = 0xff, 0xff, a, b, c, d}}, 96 + (bits)

// The first match decides.
static const struct {
	struct ip_address network;
	uint8_t prefix;
	enum address_class class;
} classes[] = {
	{IPV4(0, 0, 0, 0, 8), ADDRESS_LOOPBACK},
	{IPV4(127, 0, 0, 0, 8), ADDRESS_LOOPBACK},
	{IPV4(169, 254, 0, 0, 16), ADDRESS_LINK_LOCAL},
	{IPV4(100, 100, 100, 200, 32), ADDRESS_LINK_LOCAL}, // Alibaba's metadata service
	{IPV4(168, 63, 129, 16, 32), ADDRESS_LINK_LOCAL},   // Azure's host agent
	{IPV4(192, 0, 0, 192, 32), ADDRESS_LINK_LOCAL},     // Oracle's metadata service
	{IPV4(10, 0, 0, 0, 8), ADDRESS_PRIVATE},
	{IPV4(100, 64, 0, 0, 10), ADDRESS_PRIVATE},
	{IPV4(172, 16, 0, 0, 12), ADDRESS_PRIVATE},
	{IPV4(192, 168, 0, 0, 16), ADDRESS_PRIVATE},
	{IPV4(198, 18, 0, 0, 15), ADDRESS_PRIVATE},
	{IPV4(192, 0, 0, 0, 24), ADDRESS_RESERVED},
	{IPV4(224, 0, 0, 0, 3), ADDRESS_RESERVED},
	{IPV4(0, 0, 0, 0, 0), ADDRESS_PUBLIC},
	{{{0xfe, 0x80}}, 10, ADDRESS_LINK_LOCAL},
	{{{0xfd, 0x00, 0x0e, 0xc2}}, 32, ADDRESS_LINK_LOCAL}, // Amazon's instance services
	{{{0xfd, 0x20, 0x00, 0xce, [14] = 0x02, 0x54}}, 128, ADDRESS_LINK_LOCAL}, // Google's metadata service
	{{{0xfc}}, 7, ADDRESS_PRIVATE},
	{{{0xfe, 0xc0}}, 10, ADDRESS_PRIVATE},
	{{{0x20}}, 3, ADDRESS_PUBLIC},
};

// Ways to carry an IPv4 address inside an IPv6 one. The first covers :: and ::1 too, as parts of 0.0.0.0/8.
static const struct {
	struct ip_address network;
	uint8_t prefix;
	uint8_t offset;
	uint8_t inverted;
} carriers[] = {
	{{{0}}, 96, IPV4_OFFSET, 0},                      // compatible
	{{{[8] = 0xff, 0xff}}, 96, IPV4_OFFSET, 0},       // translated
	{{{0x00, 0x64, 0xff, 0x9b}}, 96, IPV4_OFFSET, 0}, // NAT64
	{{{0x20, 0x02}}, 16, 2, 0},                       // 6to4
	{{{0x20, 0x01}}, 32, IPV4_OFFSET, 0xff},          // Teredo
};

struct ip_address address_unwrap(const struct ip_address *address)
{
	for (size_t i = 0; i < ARRAY_SIZE(carriers); i++) {
		if (!address_in_range(address, &carriers[i].network, carriers[i].prefix))
			continue;
		uint8_t inner[4];
		for (size_t j = 0; j < sizeof(inner); j++)
			inner[j] = address->bytes[carriers[i].offset + j] ^ carriers[i].inverted;
		return address_from_ipv4(inner);
	}
	return *address;
}

enum address_class address_classify(const struct ip_address *address)
{
	struct ip_address inner = address_unwrap(address);
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
		if (address_in_range(&inner, &classes[i].network, classes[i].prefix))
			return classes[i].class;
	return ADDRESS_RESERVED;
}

bool address_parse(const char *text, size_t length, struct ip_address *out)
{
	char copy[INET6_ADDRSTRLEN] = {0};
	if (length >= sizeof(copy) || memchr(text, '\0', length))
		return false;
	memcpy(copy, text, length);

	struct ip_address parsed;
	if (inet_pton(AF_INET, copy, parsed.bytes) == 1)
		*out = address_from_ipv4(parsed.bytes);
	else if (inet_pton(AF_INET6, copy, parsed.bytes) == 1)
		*out = parsed;
	else
		return false;
	return true;
}

struct ip_address address_from_ipv4(const void *four_bytes)
{
	struct ip_address address = {{[10] = 0xff, 0xff}};
	memcpy(address.bytes + IPV4_OFFSET, four_bytes, 4);
	return address;
}

bool address_is_ipv4(const struct ip_address *address)
{
	struct ip_address rebuilt = address_from_ipv4(address->bytes + IPV4_OFFSET);
	return address_equal(address, &rebuilt);
}

bool address_equal(const struct ip_address *a, const struct ip_address *b)
{
	return memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

bool endpoint_equal(const struct ip_endpoint *a, const struct ip_endpoint *b)
{
	return a->port == b->port && address_equal(&a->address, &b->address);
}

bool address_is_unspecified(const struct ip_address *address)
{
	return address_equal(address, &(struct ip_address){{0}}) ||
	       address_equal(address, &(struct ip_address){{[10] = 0xff, 0xff}});
}

bool address_is_loopback(const struct ip_address *address)
{
	return address_is_ipv4(address) ? address->bytes[IPV4_OFFSET] == IN_LOOPBACKNET
					: address_equal(address, &(struct ip_address){{[15] = 1}});
}

bool address_in_range(const struct ip_address *address, const struct ip_address *network, unsigned prefix)
{
	size_t whole = prefix / 8;
	unsigned rest = prefix % 8;
	return memcmp(address->bytes, network->bytes, whole) == 0 &&
	       (rest == 0 || (address->bytes[whole] ^ network->bytes[whole]) >> (8 - rest) == 0);
}

struct address_text address_text(const struct ip_address *address)
{
	struct address_text result = {0};
	if (address_is_ipv4(address))
		inet_ntop(AF_INET, address->bytes + IPV4_OFFSET, result.text, sizeof(result.text));
	else
		inet_ntop(AF_INET6, address->bytes, result.text, sizeof(result.text));
	return result;
}

struct address_text endpoint_text(const struct ip_endpoint *endpoint)
{
	struct address_text result;
	snprintf(result.text, sizeof(result.text),
		 address_is_ipv4(&endpoint->address) ? "%.45s:%u" : "[%.45s]:%u",
		 address_text(&endpoint->address).text, endpoint->port);
	return result;
}

socklen_t endpoint_to_socket_address(const struct ip_endpoint *endpoint, struct sockaddr_storage *out)
{
	memset(out, 0, sizeof(*out));
	if (address_is_ipv4(&endpoint->address)) {
		struct sockaddr_in *ipv4 = (struct sockaddr_in *)out;
		ipv4->sin_family = AF_INET;
		ipv4->sin_port = htons(endpoint->port);
		memcpy(&ipv4->sin_addr, endpoint->address.bytes + IPV4_OFFSET, sizeof(ipv4->sin_addr));
		return sizeof(*ipv4);
	}
	struct sockaddr_in6 *ipv6 = (struct sockaddr_in6 *)out;
	ipv6->sin6_family = AF_INET6;
	ipv6->sin6_port = htons(endpoint->port);
	memcpy(&ipv6->sin6_addr, endpoint->address.bytes, sizeof(ipv6->sin6_addr));
	return sizeof(*ipv6);
}

bool endpoint_from_socket_address(const struct sockaddr *address, struct ip_endpoint *out)
{
	if (address->sa_family == AF_INET) {
		const struct sockaddr_in *ipv4 = (const struct sockaddr_in *)address;
		*out = (struct ip_endpoint){address_from_ipv4(&ipv4->sin_addr), ntohs(ipv4->sin_port)};
		return true;
	}
	if (address->sa_family != AF_INET6)
		return false;
	const struct sockaddr_in6 *ipv6 = (const struct sockaddr_in6 *)address;
	memcpy(out->address.bytes, &ipv6->sin6_addr, sizeof(out->address.bytes));
	out->port = ntohs(ipv6->sin6_port);
	return true;
}
