// The network part of a policy, which the net gofer alone is given, and the pure functions that apply it. A
// `target` is a single host, by name or by address, with a port.
#pragma once

#include "base/strings.h"
#include "policy/deny_list.h"
#include "policy/proxy.h"
#include "policy/secret.h"

struct allow_rule {
	struct host_rule host;
	enum rule_origin {
		RULE_ALLOW,
		RULE_PRIVATE, // the name may also resolve to a private address
		RULE_SECRET,
	} origin;
	// Where it has a list, a request must match one entry.
	bool has_methods, has_paths;
	struct strings methods, paths;
};

struct host_pin {
	struct hostname name;
	struct ip_address address;
};

struct published_port {
	struct ip_endpoint outside;
	uint16_t inside;
};

struct byte_cap {
	bool is_set;
	uint64_t bytes;
};

// How much of the net gofer's own network namespace is the workload's. Only a container has any.
enum network_share {
	SHARE_NOTHING,
	SHARE_LOOPBACK, // and the rules decide the rest
	SHARE_ALL,
};

struct network_policy {
	enum network_share share;
	bool may_bind_reserved; // in what is shared: the ports that take CAP_NET_BIND_SERVICE
	struct allow_rule *allow;
	size_t allow_count;
	struct deny_list deny;
	struct host_pin *pins; // one for each name
	size_t pin_count;
	struct ip_endpoint *resolvers; // none: the host's
	size_t resolver_count;
	struct secret *secrets;
	size_t secret_count;
	struct published_port *published;
	size_t published_count;
	struct strings sockets; // paths on the host
	struct byte_cap rate, upload;
	struct proxy proxy;
	struct strings trust_files;
	struct buffer trusted; // the certificates in those, as PEM
	char *system_bundle;   // the file of the host's own certificates; NULL if there is none, or no need

	struct strings deny_entries; // as the policy wrote them; not sent to the gofer
};

// Whether anything leads in or out, so that the sandbox needs a net gofer.
bool network_is_open(const struct network_policy *policy);
// Whether some host has HTTP rules or a secret, so that the run needs a certificate authority.
bool network_inspects_any(const struct network_policy *policy);

// Each of these two gives the rule that allows it, or NULL for a refusal. network.deny comes first. Then the
// most specific rule of network.allow decides, and only without one does network.private or a secret.
const struct allow_rule *network_rule_for(const struct network_policy *policy,
					  const struct host_rule *target);
// A name may be looked up if it is allowed on any port. An exact name comes before a wildcard.
const struct allow_rule *network_rule_for_lookup(const struct network_policy *policy,
						 const struct hostname *name);

// For a target that is allowed. Rules that are as specific as the deciding one add to it.
bool network_limits_requests(const struct network_policy *policy, const struct host_rule *target);
bool network_allows_request(const struct network_policy *policy, const struct host_rule *target,
			    const char *method, const char *path);
// Adds the rules that limit requests to it, on one line.
void network_describe_limits(const struct network_policy *policy, const struct host_rule *target,
			     struct buffer *out);

// Where a name is pinned, or NULL. A pin allows nothing by itself.
const struct ip_address *network_pinned_address(const struct network_policy *policy,
						const struct hostname *name);
// Whether an allowed name may be dialled at an address: its pin, a public one, or under network.private a
// private one. The caller also refuses this host's own addresses, unless pinned, and applies network.deny.
bool network_may_dial(const struct network_policy *policy, const struct host_rule *target,
		      const struct ip_address *address);
// A pinned name, and an address that only has meaning here, are never asked of the proxy.
bool network_uses_proxy(const struct network_policy *policy, const struct host_rule *target);

void network_policy_encode(const struct network_policy *policy, struct buffer *out);
// 0, -EPROTO or -ENOMEM. The result owns its memory, and its deny list is indexed.
MUST_CHECK int network_policy_decode(struct cursor *cursor, struct network_policy *out);
void allow_rule_free(struct allow_rule *rule);
void network_policy_free(struct network_policy *policy);
