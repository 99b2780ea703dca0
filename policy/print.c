#include "policy/print.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "policy/variables.h"

// Each builder gives NULL on failure, which jansson's own builders pass on.

static json_t *append(json_t *list, json_t *item)
{
	if (json_array_append_new(list, item) == 0)
		return list;
	json_decref(list);
	return NULL;
}

static json_t *insert(json_t *object, const char *key, size_t key_length, json_t *value)
{
	if (json_object_setn_new(object, key, key_length, value) == 0)
		return object;
	json_decref(object);
	return NULL;
}

static json_t *sorted_list(struct strings *texts)
{
	strings_sort_unique(texts);
	json_t *list = json_array();
	for (size_t i = 0; i < texts->count; i++)
		list = append(list, json_string(texts->items[i]));
	return list;
}

// From entries of the form NAME=VALUE.
static json_t *sorted_map(struct strings *entries)
{
	strings_sort_unique(entries);
	json_t *map = json_object();
	for (size_t i = 0; i < entries->count; i++) {
		size_t length = strcspn(entries->items[i], "=");
		map = insert(map, entries->items[i], length, json_string(entries->items[i] + length + 1));
	}
	return map;
}

// The request that put an entry in the view, or NULL.
static const struct path_request *request_for(const struct settings *settings, const struct view_entry *entry)
{
	for (size_t i = settings->path_count; i-- > 0;)
		if (settings->paths[i].is_placed && strcmp(settings->paths[i].at, entry->at) == 0)
			return &settings->paths[i];
	return NULL;
}

static json_t *path_item(const struct policy *policy, const struct view_entry *entry)
{
	if (entry->kind == VIEW_SCRATCH)
		return entry->noexec || strchr(entry->at, ':')
			       ? json_pack("{ss sb}", "at", entry->at, "noexec", entry->noexec)
			       : json_string(entry->at);
	const char *path = policy->files.grants[entry->grant].path;
	return strcmp(path, entry->at) == 0 ? json_string(path)
					    : json_pack("{ss ss}", "path", path, "at", entry->at);
}

static json_t *path_list(const struct settings *settings, const struct policy *policy, enum path_use use)
{
	json_t *list = json_array();
	for (size_t i = 0; i < policy->workload.view.count; i++) {
		const struct view_entry *entry = &policy->workload.view.entries[i];
		const struct path_request *request = request_for(settings, entry);
		if (request && request->use == use && request->role == GRANT_PLAIN)
			list = append(list, path_item(policy, entry));
	}
	return list;
}

// Where globs have exceptions, their order matters.
static json_t *text_list(const struct strings *texts)
{
	SCOPED_STRINGS struct strings copy = {0};
	json_t *in_order = json_array();
	bool has_exception = false;
	for (size_t i = 0; i < texts->count; i++) {
		has_exception |= texts->items[i][0] == '!';
		in_order =
			append(in_order,
			       strings_add(&copy, texts->items[i]) < 0 ? NULL : json_string(texts->items[i]));
	}
	if (has_exception || !in_order)
		return in_order;
	json_decref(in_order);
	return sorted_list(&copy);
}

static json_t *files_section(const struct settings *settings, const struct policy *policy)
{
	const struct file_settings *files = &settings->files;
	const struct path_request *home = settings_find_role(settings, GRANT_HOME);
	const struct path_request *image = settings_find_role(settings, GRANT_SYSTEM);
	return json_pack("{so so so so ss* ss* so so so so so}", "read",
			 path_list(settings, policy, PATH_READ), "write",
			 path_list(settings, policy, PATH_WRITE), "stage",
			 path_list(settings, policy, PATH_STAGE), "scratch",
			 path_list(settings, policy, PATH_SCRATCH), "home", home ? home->path : NULL,
			 "rootfs", image ? image->path : NULL, "deny", text_list(&files->deny), "undeny",
			 text_list(&files->undeny), "protect", text_list(&files->protect), "unprotect",
			 text_list(&files->unprotect), "gitconfig", text_list(&files->git_keys));
}

static bool allows_host_on(const struct network_policy *network, const struct host_rule *host, uint16_t port)
{
	for (size_t i = 0; i < network->allow_count; i++) {
		const struct host_rule *rule = &network->allow[i];
		if (rule->kind == host->kind && (rule->port == port || rule->port == 0) &&
		    rule->prefix == host->prefix && address_equal(&rule->address, &host->address) &&
		    hostname_equal(&rule->name, &host->name))
			return true;
	}
	return false;
}

static json_t *allow_list(const struct network_policy *network)
{
	SCOPED_STRINGS struct strings texts = {0};
	for (size_t i = 0; i < network->allow_count; i++) {
		struct host_rule rule = network->allow[i];
		if ((rule.port == 80 || rule.port == 443) &&
		    allows_host_on(network, &rule, rule.port == 80 ? 443 : 80))
			rule.port = 0;
		SCOPED_BUFFER struct buffer text = {0};
		host_rule_format(&rule, &text);
		if (text.failed || strings_add(&texts, buffer_text(&text)) < 0)
			return NULL;
	}
	return sorted_list(&texts);
}

static json_t *pin_map(const struct network_policy *network)
{
	SCOPED_STRINGS struct strings entries = {0};
	for (size_t i = 0; i < network->pin_count; i++)
		if (strings_adopt(&entries, mem_printf("%s=%s", network->pins[i].name.text,
						       address_text(&network->pins[i].address).text)) < 0)
			return NULL;
	return sorted_map(&entries);
}

// They are tried in order, so they keep it.
static json_t *resolver_list(const struct network_policy *network)
{
	json_t *list = json_array();
	for (size_t i = 0; i < network->resolver_count; i++)
		list = append(list, json_string(endpoint_text(&network->resolvers[i]).text));
	return list;
}

static json_t *environment_section(const struct settings *settings)
{
	SCOPED_STRINGS struct strings passed = {0};
	SCOPED_STRINGS struct strings set = {0};
	for (size_t i = 0; i < settings->passed_variables.count; i++) {
		const char *name = settings->passed_variables.items[i];
		if (!variables_get(settings->set_variables.items, name) && strings_add(&passed, name) < 0)
			return NULL;
	}
	for (size_t i = 0; i < settings->set_variables.count; i++)
		if (strings_add(&set, settings->set_variables.items[i]) < 0)
			return NULL;
	return json_pack("{so so}", "pass", sorted_list(&passed), "set", sorted_map(&set));
}

static int add_chunk(const char *chunk, size_t size, void *out)
{
	buffer_add(out, chunk, size);
	return 0;
}

int policy_print(const struct settings *settings, const struct policy *policy, struct buffer *out,
		 struct failure *failure)
{
	const struct network_policy *network = &policy->network;
	json_t *files = files_section(settings, policy);
	json_t *hosts = json_pack("{so so so}", "allow", allow_list(network), "hosts", pin_map(network),
				  "dns", resolver_list(network));
	json_t *root =
		json_pack("{si so so so so ss so}", "version", 1, "files", files, "network", hosts, "env",
			  environment_section(settings), "limits", limits_to_json(&policy->workload.limits),
			  "on_deny", settings->kills_on_deny ? "kill" : "continue", "user",
			  json_sprintf("%u:%u", policy->workload.uid, policy->workload.gid));
	int result = json_dump_callback(root, add_chunk, out, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
	json_decref(root);
	if (result < 0)
		return refuse(failure, "the policy is valid, but cannot be printed: a path in it is not "
				       "UTF-8, or memory ran out");
	buffer_add_text(out, "\n");
	return 0;
}
