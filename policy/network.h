// The network part of a policy, which the net gofer alone is given, and the pure functions that apply it.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "policy/address.h"
#include "policy/hostname.h"

enum host_rule_kind {
	HOST_NAME,
	HOST_SUBDOMAINS, // *.name
	HOST_RANGE,      // an address or a CIDR
};

struct host_rule {
	enum host_rule_kind kind;
	struct hostname name;
	struct ip_address address;
	uint8_t prefix; // of 128 bits
	uint16_t port;  // 0 stands for 80 and 443
};

struct host_pin {
	struct hostname name;
	struct ip_address address;
};

struct network_policy {
	struct host_rule *allow; // none: no network
	size_t allow_count;
	struct host_pin *pins; // one for each name
	size_t pin_count;
	struct ip_endpoint *resolvers; // none: the host's
	size_t resolver_count;
};

// Each gives the rule that allows it, an exact name before a wildcard, or NULL for a refusal.
// A name may be looked up if it is allowed on any port.
const struct host_rule *network_rule_for_lookup(const struct network_policy *policy,
						const struct hostname *name);
const struct host_rule *network_rule_for_name(const struct network_policy *policy,
					      const struct hostname *name, uint16_t port);
// For a connection to a bare address. A loopback, link-local or reserved address needs a rule that lies
// wholly inside its class, so 0.0.0.0/0 does not open them.
const struct host_rule *network_rule_for_address(const struct network_policy *policy,
						 const struct ip_endpoint *endpoint);

// Where a name is pinned, or NULL. A pin allows nothing by itself.
const struct ip_address *network_pinned_address(const struct network_policy *policy,
						const struct hostname *name);
// Whether an allowed name may be dialled at an address: its pin, or else a public one. The caller also
// refuses this host's own addresses, unless pinned.
bool network_may_dial(const struct network_policy *policy, const struct hostname *name,
		      const struct ip_address *address);

// HOST[:PORT], with brackets round IPv6 before a port. Returns NULL, or what is wrong with it.
MUST_CHECK const char *host_rule_parse(const char *text, struct host_rule *out);
// Whether it names the loopback, which inside is the sandbox's own: no connection to it reaches the gofer.
bool host_rule_is_loopback(const struct host_rule *rule);
// Adds the one spelling that all equal rules share.
void host_rule_format(const struct host_rule *rule, struct buffer *out);

void network_policy_encode(const struct network_policy *policy, struct buffer *out);
// 0, -EPROTO or -ENOMEM. The result owns its memory.
MUST_CHECK int network_policy_decode(struct cursor *cursor, struct network_policy *out);
void network_policy_free(struct network_policy *policy);
