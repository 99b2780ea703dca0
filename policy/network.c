#include "policy/network.h"

#include <string.h>

#include "base/alloc.h"
#include "base/array.h"

static bool covers_port(const struct host_rule *rule, uint16_t port)
{
	return rule->port ? rule->port == port : port == 80 || port == 443;
}

// A NULL `port` is any port.
static const struct host_rule *find_name(const struct network_policy *policy, const struct hostname *name,
					 const uint16_t *port)
{
	const struct host_rule *wildcard = NULL;
	for (size_t i = 0; i < policy->allow_count; i++) {
		const struct host_rule *rule = &policy->allow[i];
		if (port && !covers_port(rule, *port))
			continue;
		if (rule->kind == HOST_NAME && hostname_equal(name, &rule->name))
			return rule;
		if (rule->kind == HOST_SUBDOMAINS && !wildcard && hostname_is_below(name, &rule->name))
			wildcard = rule;
	}
	return wildcard;
}

const struct host_rule *network_rule_for_lookup(const struct network_policy *policy,
						const struct hostname *name)
{
	return find_name(policy, name, NULL);
}

const struct host_rule *network_rule_for_name(const struct network_policy *policy,
					      const struct hostname *name, uint16_t port)
{
	return find_name(policy, name, &port);
}

// Whether a range was written for addresses of this class, and does not merely sweep them up.
static bool lies_in_class(const struct host_rule *rule, enum address_class class)
{
	struct ip_address last = rule->address;
	for (unsigned bit = rule->prefix; bit < 8 * sizeof(last.bytes); bit++)
		last.bytes[bit / 8] |= 0x80 >> (bit % 8);
	// 0.0.0.0/1 begins and ends in loopback ranges, but neither of those is wider than a /8.
	unsigned shortest = class == ADDRESS_LOOPBACK ? 96 + 8 : 8;
	return rule->prefix >= shortest && address_classify(&rule->address) == class &&
	       address_classify(&last) == class;
}

bool host_rule_is_loopback(const struct host_rule *rule)
{
	if (rule->kind == HOST_RANGE)
		return lies_in_class(rule, ADDRESS_LOOPBACK);
	return rule->kind == HOST_NAME && strcmp(rule->name.text, "localhost") == 0;
}

const struct host_rule *network_rule_for_address(const struct network_policy *policy,
						 const struct ip_endpoint *endpoint)
{
	const struct ip_address *address = &endpoint->address;
	enum address_class class = address_classify(address);
	for (size_t i = 0; i < policy->allow_count; i++) {
		const struct host_rule *rule = &policy->allow[i];
		if (rule->kind != HOST_RANGE || !covers_port(rule, endpoint->port) ||
		    address_is_ipv4(address) != address_is_ipv4(&rule->address) ||
		    !address_in_range(address, &rule->address, rule->prefix))
			continue;
		if (class == ADDRESS_PUBLIC || class == ADDRESS_PRIVATE || lies_in_class(rule, class))
			return rule;
	}
	return NULL;
}

const struct ip_address *network_pinned_address(const struct network_policy *policy,
						const struct hostname *name)
{
	for (size_t i = 0; i < policy->pin_count; i++)
		if (hostname_equal(&policy->pins[i].name, name))
			return &policy->pins[i].address;
	return NULL;
}

bool network_may_dial(const struct network_policy *policy, const struct hostname *name,
		      const struct ip_address *address)
{
	const struct ip_address *pinned = network_pinned_address(policy, name);
	return pinned ? address_equal(pinned, address) : address_classify(address) == ADDRESS_PUBLIC;
}

void network_policy_encode(const struct network_policy *policy, struct buffer *out)
{
	SCOPED_BUFFER struct buffer text = {0};
	buffer_add_u32(out, (uint32_t)policy->allow_count);
	for (size_t i = 0; i < policy->allow_count; i++) {
		buffer_reset(&text);
		host_rule_format(&policy->allow[i], &text);
		buffer_add_string(out, buffer_text(&text));
		out->failed |= text.failed;
	}
	buffer_add_u32(out, (uint32_t)policy->pin_count);
	for (size_t i = 0; i < policy->pin_count; i++) {
		buffer_add_string(out, policy->pins[i].name.text);
		buffer_add(out, &policy->pins[i].address, sizeof(struct ip_address));
	}
	buffer_add_u32(out, (uint32_t)policy->resolver_count);
	for (size_t i = 0; i < policy->resolver_count; i++) {
		buffer_add(out, &policy->resolvers[i].address, sizeof(struct ip_address));
		buffer_add_u16(out, policy->resolvers[i].port);
	}
}

static int decode_lists(struct cursor *cursor, struct network_policy *policy)
{
	for (uint32_t left = cursor_u32(cursor); left > 0; left--) {
		struct host_rule rule;
		if (host_rule_parse(cursor_string(cursor), &rule))
			return -EPROTO;
		if (array_append(policy->allow, policy->allow_count, rule) < 0)
			return -ENOMEM;
	}
	for (uint32_t left = cursor_u32(cursor); left > 0; left--) {
		struct host_pin pin;
		const char *name = cursor_string(cursor);
		if (!hostname_parse(name, strlen(name), &pin.name))
			return -EPROTO;
		cursor_copy(cursor, &pin.address, sizeof(pin.address));
		if (array_append(policy->pins, policy->pin_count, pin) < 0)
			return -ENOMEM;
	}
	for (uint32_t left = cursor_u32(cursor); left > 0 && !cursor->failed; left--) {
		struct ip_endpoint resolver;
		cursor_copy(cursor, &resolver.address, sizeof(resolver.address));
		resolver.port = cursor_u16(cursor);
		if (array_append(policy->resolvers, policy->resolver_count, resolver) < 0)
			return -ENOMEM;
	}
	return cursor->failed ? -EPROTO : 0;
}

int network_policy_decode(struct cursor *cursor, struct network_policy *out)
{
	struct network_policy policy = {0};
	int error = decode_lists(cursor, &policy);
	if (error < 0)
		network_policy_free(&policy);
	else
		*out = policy;
	return error;
}

void network_policy_free(struct network_policy *policy)
{
	mem_free(policy->allow);
	mem_free(policy->pins);
	mem_free(policy->resolvers);
	*policy = (struct network_policy){0};
}
