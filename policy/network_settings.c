#include "policy/network_settings.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/decimal.h"
#include "base/escape.h"
#include "policy/own_file.h"
#include "policy/quantity.h"
#include "policy/text_file.h"
#include "policy/url_path.h"

#define DNS_PORT 53
#define PUBLISHED_BY_DEFAULT_AT "127.0.0.1"
#define CERTIFICATE_MARK "-----BEGIN CERTIFICATE-----"
// Beyond this a rate is no limit, and its arithmetic would overflow.
#define FASTEST_RATE (64 * GIB)

static int parse_host(const struct source *source, const char *text, struct host_rule *out)
{
	const char *problem = host_rule_parse(text, out);
	return problem ? refuse(source->failure, "\"%s\": %s", escaped(text).text, problem)
		       : settings_count_value(source);
}

// Takes over the rule, even on failure.
static int add_rule(const struct source *source, const char *host, struct allow_rule *rule, int error)
{
	struct network_policy *network = &source->settings->network;
	if (error == 0)
		error = parse_host(source, host, &rule->host);
	if (error == 0 && array_append(network->allow, network->allow_count, *rule) < 0)
		error = out_of_memory(source->failure);
	if (error < 0)
		allow_rule_free(rule);
	return error;
}

int settings_add_allow(const struct source *source, const char *text)
{
	return add_rule(source, text, &(struct allow_rule){.origin = RULE_ALLOW}, 0);
}

int settings_add_private(const struct source *source, const char *text)
{
	return add_rule(source, text, &(struct allow_rule){.origin = RULE_PRIVATE}, 0);
}

static int add_methods(const struct source *source, const struct strings *texts, struct strings *out)
{
	for (size_t i = 0; i < texts->count; i++) {
		if (strings_add(out, texts->items[i]) < 0)
			return out_of_memory(source->failure);
		char *letter = out->items[i];
		for (; isalpha((unsigned char)*letter) || *letter == '-' || *letter == '_'; letter++)
			*letter = (char)toupper((unsigned char)*letter);
		if (*letter || letter == out->items[i])
			return refuse(source->failure,
				      "\"%s\" is not a method such as GET; for any, leave out methods",
				      escaped(texts->items[i]).text);
	}
	strings_sort_unique(out);
	return 0;
}

static int add_paths(const struct source *source, const struct strings *texts, struct strings *out)
{
	for (size_t i = 0; i < texts->count; i++) {
		if (!url_path_is_clear(texts->items[i]))
			return refuse(source->failure,
				      "\"%s\" is not a plain path that starts with /, such as /v1/**",
				      escaped(texts->items[i]).text);
		if (strings_add(out, texts->items[i]) < 0)
			return out_of_memory(source->failure);
	}
	strings_sort_unique(out);
	return 0;
}

int settings_add_allow_object(const struct source *source, const struct field_value *values)
{
	struct allow_rule rule = {.has_methods = values[1].is_given, .has_paths = values[2].is_given};
	int error = add_methods(source, &values[1].list, &rule.methods);
	if (error == 0)
		error = add_paths(source, &values[2].list, &rule.paths);
	return add_rule(source, values[0].text, &rule, error);
}

// Many feeds come as hosts files, with an address before the names.
static int deny_line(const struct source *source, char *line)
{
	*strchrnul(line, '#') = '\0';
	char *rest, *word = strtok_r(line, " \t", &rest), *next = word ? strtok_r(NULL, " \t", &rest) : NULL;
	if (next && address_parse(word, strlen(word), &(struct ip_address){0}))
		word = next;
	else if (next)
		return refuse(source->failure, "expected one host on a line");
	for (; word; word = next ? strtok_r(NULL, " \t", &rest) : NULL) {
		struct host_rule rule;
		const char *problem = host_rule_parse(word, &rule);
		if (problem)
			return refuse(source->failure, "\"%s\": %s", escaped(word).text, problem);
		deny_list_add(&source->settings->network.deny, &rule);
	}
	return 0;
}

static int read_counted_file(const struct source *source, const char *text, size_t limit, char **path,
			     struct buffer *content)
{
	int error = own_file_read(source, text, limit, path, content);
	return error < 0 ? error : settings_count_value(source);
}

static int deny_file(const struct source *source, const char *text)
{
	SCOPED_MEM char *path = NULL;
	SCOPED_BUFFER struct buffer content = {0};
	int error = read_counted_file(source, text, DENY_FILE_MAX, &path, &content);
	char *rest = content.data;
	for (size_t number = 1; error == 0 && rest; number++) {
		error = deny_line(source, strsep(&rest, "\n"));
		if (error < 0)
			failure_prefix(source->failure, "%s:%zu", escaped(path).text, number);
	}
	if (error == 0 && strings_adopt(&source->settings->network.deny_entries, mem_printf("@%s", path)) < 0)
		return out_of_memory(source->failure);
	return error;
}

int settings_add_denied_host(const struct source *source, const char *text)
{
	struct network_policy *network = &source->settings->network;
	if (text[0] == '@')
		return deny_file(source, text + 1);
	struct host_rule rule;
	int error = parse_host(source, text, &rule);
	if (error < 0)
		return error;
	deny_list_add(&network->deny, &rule);
	return strings_add(&network->deny_entries, host_rule_text(&rule).text) < 0
		       ? out_of_memory(source->failure)
		       : 0;
}

int settings_add_resolver(const struct source *source, const char *text)
{
	struct network_policy *network = &source->settings->network;
	struct host_rule rule;
	if (host_rule_parse(text, &rule) || rule.kind != HOST_RANGE || strchr(text, '/'))
		return refuse(source->failure, "\"%s\" is not ADDRESS[:PORT]", escaped(text).text);
	struct ip_endpoint resolver = {rule.address, rule.port ? rule.port : DNS_PORT};
	if (array_append(network->resolvers, network->resolver_count, resolver) < 0)
		return out_of_memory(source->failure);
	return settings_count_value(source);
}

int settings_add_pin(const struct source *source, const char *name, const char *address)
{
	struct network_policy *network = &source->settings->network;
	struct host_pin pin;
	if (!hostname_parse(name, strlen(name), &pin.name))
		return refuse(source->failure, "\"%s\" is not a host name", escaped(name).text);
	size_t length = strlen(address);
	size_t brackets = length >= 2 && address[0] == '[' && address[length - 1] == ']';
	if (!address_parse(address + brackets, length - 2 * brackets, &pin.address))
		return refuse(source->failure, "\"%s\" is not an IP address", escaped(address).text);

	for (size_t i = 0; i < network->pin_count; i++) {
		if (hostname_equal(&network->pins[i].name, &pin.name)) {
			network->pins[i] = pin;
			return 0;
		}
	}
	if (array_append(network->pins, network->pin_count, pin) < 0)
		return out_of_memory(source->failure);
	return settings_count_value(source);
}

int settings_add_pin_flag(const struct source *source, const char *text)
{
	size_t length = strcspn(text, "=:");
	if (!text[length])
		return refuse(source->failure, "\"%s\" is not NAME=ADDRESS", escaped(text).text);
	SCOPED_MEM char *name = mem_strndup(text, length);
	return name ? settings_add_pin(source, name, text + length + 1) : out_of_memory(source->failure);
}

int settings_add_trust(const struct source *source, const char *text)
{
	struct network_policy *network = &source->settings->network;
	SCOPED_MEM char *path = NULL;
	SCOPED_BUFFER struct buffer content = {0};
	int error = read_counted_file(source, text, TEXT_FILE_MAX, &path, &content);
	if (error < 0)
		return error;
	if (!strstr(buffer_text(&content), CERTIFICATE_MARK))
		return refuse(source->failure, "%s holds no certificate in PEM form", escaped(path).text);
	buffer_printf(&network->trusted, "%s\n", content.data);
	return strings_adopt(&network->trust_files, TAKE(path)) < 0 ? out_of_memory(source->failure) : 0;
}

static bool parse_published(const char *text, struct published_port *out)
{
	const char *last = strrchr(text, ':');
	uint64_t inside;
	if (!last || !decimal_parse(last + 1, strlen(last + 1), UINT16_MAX, &inside) || inside == 0)
		return false;
	SCOPED_MEM char *outside =
		mem_printf("%s%.*s", strchr(text, ':') == last ? PUBLISHED_BY_DEFAULT_AT ":" : "",
			   (int)(last - text), text);
	struct host_rule rule;
	if (!outside || host_rule_parse(outside, &rule) || rule.kind != HOST_RANGE || !rule.port ||
	    strchr(outside, '/'))
		return false;
	*out = (struct published_port){{rule.address, rule.port}, (uint16_t)inside};
	return true;
}

int settings_add_published(const struct source *source, const char *text)
{
	struct network_policy *network = &source->settings->network;
	struct published_port port;
	if (!parse_published(text, &port))
		return refuse(source->failure, "\"%s\" is not [ADDRESS:]HOSTPORT:PORT, such as 8080:80",
			      escaped(text).text);
	for (size_t i = 0; i < network->published_count; i++) {
		const struct published_port *other = &network->published[i];
		if (other->outside.port != port.outside.port ||
		    !address_equal(&other->outside.address, &port.outside.address))
			continue;
		return other->inside == port.inside
			       ? 0
			       : refuse(source->failure, "%s leads to port %u already",
					endpoint_text(&port.outside).text, other->inside);
	}
	if (array_append(network->published, network->published_count, port) < 0)
		return out_of_memory(source->failure);
	return settings_count_value(source);
}

int settings_add_socket(const struct source *source, const char *text)
{
	struct strings *sockets = &source->settings->network.sockets;
	SCOPED_MEM char *path = NULL;
	int error = source_expand_path(source, text, &path);
	if (error < 0)
		return error;
	if (strings_adopt(sockets, TAKE(path)) < 0)
		return out_of_memory(source->failure);
	strings_sort_unique(sockets);
	return settings_count_value(source);
}

static int set_cap(const struct source *source, const char *text, struct byte_cap *cap)
{
	int error = size_parse(text, source->is_file, &cap->bytes, source->failure);
	cap->is_set = cap->bytes != UNLIMITED;
	return error;
}

int settings_set_net_rate(const struct source *source, const char *text)
{
	struct byte_cap *rate = &source->settings->network.rate;
	int error = set_cap(source, text, rate);
	if (error == 0 && rate->is_set && (rate->bytes == 0 || rate->bytes > FASTEST_RATE))
		return refuse(source->failure, "a rate must be from 1B to 64G a second, or unlimited");
	return error;
}

int settings_set_upload(const struct source *source, const char *text)
{
	return set_cap(source, text, &source->settings->network.upload);
}
