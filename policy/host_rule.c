// Network rules as text.
#include <string.h>

#include "base/decimal.h"
#include "policy/network.h"

#define ADDRESS_BITS 128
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

void host_rule_format(const struct host_rule *rule, struct buffer *out)
{
	if (rule->kind == HOST_RANGE) {
		bool ipv4 = address_is_ipv4(&rule->address);
		bool brackets = !ipv4 && rule->port;
		buffer_printf(out, "%s%s", brackets ? "[" : "", address_text(&rule->address).text);
		if (rule->prefix < ADDRESS_BITS)
			buffer_printf(out, "/%u",
				      ipv4 ? rule->prefix - (ADDRESS_BITS - IPV4_BITS) : rule->prefix);
		buffer_add_text(out, brackets ? "]" : "");
	} else {
		buffer_printf(out, "%s%s", rule->kind == HOST_SUBDOMAINS ? "*." : "", rule->name.text);
	}
	if (rule->port)
		buffer_printf(out, ":%u", rule->port);
}
