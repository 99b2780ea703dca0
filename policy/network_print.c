#include "policy/network_print.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json.h"
#include "policy/quantity.h"

static json_t *sorted_copy(const struct strings *texts)
{
	SCOPED_STRINGS struct strings copy = {0};
	for (size_t i = 0; i < texts->count; i++)
		if (strings_add(&copy, texts->items[i]) < 0)
			return NULL;
	return json_sorted_list(&copy);
}

static bool is_plain(const struct allow_rule *rule, enum rule_origin origin)
{
	return rule->origin == origin && !rule->has_methods && !rule->has_paths;
}

static bool has_plain_rule(const struct network_policy *network, const struct allow_rule *like, uint16_t port)
{
	for (size_t i = 0; i < network->allow_count; i++) {
		const struct allow_rule *rule = &network->allow[i];
		if (is_plain(rule, like->origin) && (rule->host.port == port || rule->host.port == 0) &&
		    host_rule_same_host(&rule->host, &like->host))
			return true;
	}
	return false;
}

// A host that has both 80 and 443 is written without a port.
static json_t *plain_rules(const struct network_policy *network, enum rule_origin origin)
{
	SCOPED_STRINGS struct strings texts = {0};
	for (size_t i = 0; i < network->allow_count; i++) {
		const struct allow_rule *rule = &network->allow[i];
		struct host_rule host = rule->host;
		if ((host.port == HTTP_PORT || host.port == HTTPS_PORT) &&
		    has_plain_rule(network, rule, host.port == HTTP_PORT ? HTTPS_PORT : HTTP_PORT))
			host.port = 0;
		if (is_plain(rule, origin) && strings_add(&texts, host_rule_text(&host).text) < 0)
			return NULL;
	}
	return json_sorted_list(&texts);
}

// As text, so that it can be sorted.
static int add_http_rule(const struct allow_rule *rule, struct strings *texts)
{
	json_t *object = json_pack("{ss}", "host", host_rule_text(&rule->host).text);
	if (rule->has_methods)
		object = json_inserted(object, "methods", strlen("methods"), sorted_copy(&rule->methods));
	if (rule->has_paths)
		object = json_inserted(object, "paths", strlen("paths"), sorted_copy(&rule->paths));
	char *text = json_dumps(object, JSON_COMPACT);
	int error = text ? strings_add(texts, text) : -1;
	free(text);
	json_decref(object);
	return error;
}

static json_t *allow_list(const struct network_policy *network)
{
	SCOPED_STRINGS struct strings texts = {0};
	for (size_t i = 0; i < network->allow_count; i++) {
		const struct allow_rule *rule = &network->allow[i];
		if (!is_plain(rule, rule->origin) && add_http_rule(rule, &texts) < 0)
			return NULL;
	}
	strings_sort_unique(&texts);
	json_t *list = plain_rules(network, RULE_ALLOW);
	for (size_t i = 0; i < texts.count; i++)
		list = json_appended(list, json_loads(texts.items[i], 0, NULL));
	return list;
}

static json_t *pin_map(const struct network_policy *network)
{
	SCOPED_STRINGS struct strings entries = {0};
	for (size_t i = 0; i < network->pin_count; i++)
		if (strings_adopt(&entries, mem_printf("%s=%s", network->pins[i].name.text,
						       address_text(&network->pins[i].address).text)) < 0)
			return NULL;
	return json_sorted_map(&entries);
}

// They are tried in order, so they keep it.
static json_t *resolver_list(const struct network_policy *network)
{
	json_t *list = json_array();
	for (size_t i = 0; i < network->resolver_count; i++)
		list = json_appended(list, json_string(endpoint_text(&network->resolvers[i]).text));
	return list;
}

static json_t *published_list(const struct network_policy *network)
{
	SCOPED_STRINGS struct strings texts = {0};
	for (size_t i = 0; i < network->published_count; i++) {
		const struct published_port *port = &network->published[i];
		if (strings_adopt(&texts,
				  mem_printf("%s:%u", endpoint_text(&port->outside).text, port->inside)) < 0)
			return NULL;
	}
	return json_sorted_list(&texts);
}

static json_t *cap_text(const struct byte_cap *cap)
{
	return json_string(size_text(cap->is_set ? cap->bytes : UNLIMITED).text);
}

json_t *network_section(const struct network_policy *network)
{
	return json_pack("{so so so so so so so so so so}", "allow", allow_list(network), "deny",
			 sorted_copy(&network->deny_entries), "private", plain_rules(network, RULE_PRIVATE),
			 "hosts", pin_map(network), "dns", resolver_list(network), "trust",
			 sorted_copy(&network->trust_files), "publish", published_list(network), "sockets",
			 sorted_copy(&network->sockets), "rate", cap_text(&network->rate), "upload",
			 cap_text(&network->upload));
}

static json_t *secret_object(const struct secret *secret)
{
	SCOPED_STRINGS struct strings hosts = {0};
	for (size_t i = 0; i < secret->host_count; i++)
		if (strings_add(&hosts, host_rule_text(&secret->hosts[i]).text) < 0)
			return NULL;
	return json_pack("{ss* ss* so sb ss*}", "env", secret->variable, "file", secret->file, "hosts",
			 json_sorted_list(&hosts), "plaintext", secret->plaintext, "placeholder",
			 secret->placeholder);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct secret *)a)->name, ((const struct secret *)b)->name);
}

json_t *secrets_section(const struct network_policy *network)
{
	size_t count = network->secret_count;
	SCOPED_MEM struct secret *sorted = count ? mem_copy(network->secrets, count * sizeof(*sorted)) : NULL;
	if (!sorted)
		return count ? NULL : json_object();
	qsort(sorted, count, sizeof(*sorted), compare_names);
	json_t *map = json_object();
	for (size_t i = 0; i < count; i++)
		map = json_inserted(map, sorted[i].name, strlen(sorted[i].name), secret_object(&sorted[i]));
	return map;
}
