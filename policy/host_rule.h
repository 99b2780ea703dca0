// HOST[:PORT] as policies write it: a name, the names below one, an address or a range of addresses.
#pragma once

#include "base/buffer.h"
#include "policy/address.h"
#include "policy/hostname.h"

#define HTTP_PORT 80
#define HTTPS_PORT 443

enum host_rule_kind {
	HOST_NAME,
	HOST_SUBDOMAINS, // *.name
	HOST_RANGE,      // an address or a CIDR
};

// The target of a connection is one of these too, with a single host and a port.
struct host_rule {
	enum host_rule_kind kind;
	struct hostname name;
	struct ip_address address;
	uint8_t prefix; // of 128 bits
	uint16_t port;  // 0 if none was written
};

// With brackets round IPv6 before a port. Returns NULL, or what is wrong with it.
MUST_CHECK const char *host_rule_parse(const char *text, struct host_rule *out);
// Adds the one spelling that all equal rules share.
void host_rule_format(const struct host_rule *rule, struct buffer *out);

// For messages: `host_rule_text(&rule).text` lasts until the end of the statement.
struct host_text {
	char text[sizeof("*.:65535") + HOSTNAME_MAX];
};

struct host_text host_rule_text(const struct host_rule *rule);

static inline struct host_rule host_named(const struct hostname *name, uint16_t port)
{
	return (struct host_rule){HOST_NAME, *name, .port = port};
}

static inline struct host_rule host_at(const struct ip_address *address, uint16_t port)
{
	return (struct host_rule){HOST_RANGE, .address = *address, .prefix = ADDRESS_BITS, .port = port};
}

static inline bool host_rule_is_single(const struct host_rule *rule)
{
	return rule->kind == HOST_NAME || (rule->kind == HOST_RANGE && rule->prefix == ADDRESS_BITS);
}

// Whether the two are the same but for their ports.
bool host_rule_same_host(const struct host_rule *a, const struct host_rule *b);
// Whether the rule covers a single host, on whatever port. A loopback, link-local or reserved address needs a
// range that lies wholly inside its class, so 0.0.0.0/0 does not cover them.
bool host_rule_covers_host(const struct host_rule *rule, const struct host_rule *target);
// The same, and its port: a rule without one stands for 80 and 443.
bool host_rule_covers(const struct host_rule *rule, const struct host_rule *target);
// Whether it names the loopback, which inside is the sandbox's own: no connection to it reaches the gofer.
bool host_rule_is_loopback(const struct host_rule *rule);
