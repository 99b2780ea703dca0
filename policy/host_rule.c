#include "policy/host_rule.h"

#include <stdio.h>
#include <string.h>

#include "base/decimal.h"

#define IPV4_BITS 32

struct host_and_port {
	const char *host;
	size_t length;
	const char *port; // NULL if there is none
};

// A port follows a closing bracket, a CIDR's length, or the only colon.
static bool split_port(const char *text, struct host_and_port *out)
{
	if (text[0] == '[') {
		const char *end = strchr(text, ']');
		if (!end || (end[1] && end[1] != ':') || !memchr(text, ':', (size_t)(end - text)))
			return false;
		*out = (struct host_and_port){text + 1, (size_t)(end - text) - 1, end[1] ? end + 2 : NULL};
		return true;
	}
	const char *slash = strchr(text, '/');
	const char *colon = strchr(slash ? slash : text, ':');
	if (colon && !strchr(colon + 1, ':'))
		*out = (struct host_and_port){text, (size_t)(colon - text), colon + 1};
	else
		*out = (struct host_and_port){text, strlen(text), NULL};
	return true;
}

static const char *parse_prefix(const char *text, size_t length, unsigned width, struct host_rule *rule)
{
	uint64_t bits;
	if (!decimal_parse(text, length, width, &bits))
		return width == IPV4_BITS ? "the length after / must be 0 to 32"
					  : "the length after / must be 0 to 128";
	rule->prefix = (uint8_t)(ADDRESS_BITS - width + bits);
	for (unsigned bit = rule->prefix; bit < ADDRESS_BITS; bit++)
		if (rule->address.bytes[bit / 8] & (0x80 >> (bit % 8)))
			return "the address has bits set beyond the range's length; write the range's first "
			       "address";
	return NULL;
}

static const char *parse_name(const char *text, size_t length, struct host_rule *rule)
{
	size_t skipped = length >= 2 && memcmp(text, "*.", 2) == 0 ? 2 : 0;
	rule->kind = skipped ? HOST_SUBDOMAINS : HOST_NAME;
	if (hostname_parse(text + skipped, length - skipped, &rule->name))
		return NULL;
	if (memchr(text + skipped, '*', length - skipped))
		return "a wildcard stands for whole labels before a name, as in *.example.com";
	if (memchr(text, ',', length))
		return "give one host at a time, not a list";
	for (size_t i = 0; i < length; i++)
		if (text[i] & 0x80)
			return "write an international name in its ASCII form (xn--)";
	return "not a host name, *.name, address or CIDR";
}

static const char *parse_host(const char *text, size_t length, struct host_rule *rule)
{
	const char *slash = memchr(text, '/', length);
	size_t before = slash ? (size_t)(slash - text) : length;
	if (!address_parse(text, before, &rule->address))
		return slash ? "a rule names a host, without a path" : parse_name(text, length, rule);
	rule->kind = HOST_RANGE;
	rule->prefix = ADDRESS_BITS;
	if (!slash)
		return NULL;
	return parse_prefix(slash + 1, length - before - 1,
			    memchr(text, ':', before) ? ADDRESS_BITS : IPV4_BITS, rule);
}

const char *host_rule_parse(const char *text, struct host_rule *out)
{
	if (strstr(text, "://"))
		return "write HOST[:PORT], not a URL";
	struct host_and_port parts;
	if (!split_port(text, &parts))
		return "brackets go round an IPv6 address, as in [2001:db8::1]:443";

	struct host_rule rule = {0};
	const char *problem = parse_host(parts.host, parts.length, &rule);
	if (problem)
		return problem;
	uint64_t port = 0;
	if (parts.port && (!decimal_parse(parts.port, strlen(parts.port), UINT16_MAX, &port) || port == 0))
		return "the port must be a number from 1 to 65535";
	rule.port = (uint16_t)port;
	*out = rule;
	return NULL;
}

static int write_range(const struct host_rule *rule, struct host_text *out)
{
	bool ipv4 = address_is_ipv4(&rule->address);
	char length[sizeof("/128")] = "";
	if (rule->prefix < ADDRESS_BITS)
		snprintf(length, sizeof(length), "/%hhu",
			 (uint8_t)(ipv4 ? rule->prefix - (ADDRESS_BITS - IPV4_BITS) : rule->prefix));
	return snprintf(out->text, sizeof(out->text), !ipv4 && rule->port ? "[%s%s]" : "%s%s",
			address_text(&rule->address).text, length);
}

struct host_text host_rule_text(const struct host_rule *rule)
{
	struct host_text out;
	char *end = out.text;
	if (rule->kind == HOST_RANGE)
		end += write_range(rule, &out);
	else
		end = stpcpy(stpcpy(end, rule->kind == HOST_SUBDOMAINS ? "*." : ""), rule->name.text);
	if (rule->port)
		snprintf(end, sizeof(":65535"), ":%u", rule->port);
	return out;
}

void host_rule_format(const struct host_rule *rule, struct buffer *out)
{
	buffer_add_text(out, host_rule_text(rule).text);
}

bool host_rule_same_host(const struct host_rule *a, const struct host_rule *b)
{
	return a->kind == b->kind && a->prefix == b->prefix && address_equal(&a->address, &b->address) &&
	       hostname_equal(&a->name, &b->name);
}

// Whether a range was written for addresses of this class, and does not merely sweep them up.
static bool lies_in_class(const struct host_rule *rule, enum address_class class)
{
	struct ip_address last = rule->address;
	for (unsigned bit = rule->prefix; bit < ADDRESS_BITS; bit++)
		last.bytes[bit / 8] |= 0x80 >> (bit % 8);
	// 0.0.0.0/1 begins and ends in loopback ranges, but neither of those is wider than a /8.
	unsigned shortest = class == ADDRESS_LOOPBACK ? ADDRESS_BITS - IPV4_BITS + 8 : 8;
	return rule->prefix >= shortest && address_classify(&rule->address) == class &&
	       address_classify(&last) == class;
}

static bool covers_address(const struct host_rule *rule, const struct ip_address *address)
{
	if (address_is_ipv4(address) != address_is_ipv4(&rule->address) ||
	    !address_in_range(address, &rule->address, rule->prefix))
		return false;
	enum address_class class = address_classify(address);
	return class == ADDRESS_PUBLIC || class == ADDRESS_PRIVATE || lies_in_class(rule, class);
}

bool host_rule_covers_host(const struct host_rule *rule, const struct host_rule *target)
{
	if (rule->kind == HOST_RANGE || target->kind == HOST_RANGE)
		return rule->kind == target->kind && covers_address(rule, &target->address);
	return rule->kind == HOST_NAME ? hostname_equal(&target->name, &rule->name)
				       : hostname_is_below(&target->name, &rule->name);
}

bool host_rule_covers(const struct host_rule *rule, const struct host_rule *target)
{
	bool on_port = rule->port ? rule->port == target->port
				  : target->port == HTTP_PORT || target->port == HTTPS_PORT;
	return on_port && host_rule_covers_host(rule, target);
}

bool host_rule_is_loopback(const struct host_rule *rule)
{
	if (rule->kind == HOST_RANGE)
		return lies_in_class(rule, ADDRESS_LOOPBACK);
	return rule->kind == HOST_NAME && strcmp(rule->name.text, "localhost") == 0;
}
