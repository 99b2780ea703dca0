#include "policy/network.h"

#include <string.h>

#include "base/alloc.h"
#include "policy/url_path.h"

bool network_is_open(const struct network_policy *policy)
{
	return policy->share != SHARE_NOTHING || policy->allow_count || policy->published_count ||
	       policy->sockets.count;
}

static bool has_limits(const struct allow_rule *rule)
{
	return rule->has_methods || rule->has_paths;
}

bool network_inspects_any(const struct network_policy *policy)
{
	for (size_t i = 0; i < policy->allow_count; i++)
		if (has_limits(&policy->allow[i]))
			return true;
	return policy->secret_count;
}

// Of two rules that cover a target, the one of higher rank decides. 0 if it does not cover the target.
static size_t rank(const struct allow_rule *rule, const struct host_rule *target)
{
	const struct host_rule *host = &rule->host;
	if (!host_rule_covers(host, target))
		return 0;
	if (rule->origin != RULE_ALLOW)
		return 1;
	// A name is longer than any wildcard's that covers it.
	return 2 + (host->kind == HOST_RANGE ? host->prefix : strlen(host->name.text));
}

static size_t highest_rank(const struct network_policy *policy, const struct host_rule *target)
{
	size_t highest = 0;
	for (size_t i = 0; i < policy->allow_count; i++)
		highest = max_size(highest, rank(&policy->allow[i], target));
	return highest;
}

// The next of the rules that decide together; the first if `after` is NULL.
static const struct allow_rule *next_deciding(const struct network_policy *policy,
					      const struct host_rule *target, const struct allow_rule *after)
{
	size_t wanted = after ? rank(after, target) : highest_rank(policy, target);
	for (size_t i = after ? (size_t)(after - policy->allow) + 1 : 0; wanted && i < policy->allow_count;
	     i++)
		if (rank(&policy->allow[i], target) == wanted)
			return &policy->allow[i];
	return NULL;
}

#define for_each_deciding(rule, policy, target) \
	for (const struct allow_rule *rule = NULL; (rule = next_deciding(policy, target, rule));)

const struct allow_rule *network_rule_for(const struct network_policy *policy, const struct host_rule *target)
{
	return deny_list_find(&policy->deny, target) ? NULL : next_deciding(policy, target, NULL);
}

static bool is_denied(const struct network_policy *policy, const struct hostname *name, uint16_t port)
{
	struct host_rule target = host_named(name, port);
	return deny_list_find(&policy->deny, &target);
}

const struct allow_rule *network_rule_for_lookup(const struct network_policy *policy,
						 const struct hostname *name)
{
	const struct allow_rule *found = NULL;
	struct host_rule target = host_named(name, 0);
	for (size_t i = 0; i < policy->allow_count; i++) {
		const struct host_rule *host = &policy->allow[i].host;
		if (!host_rule_covers_host(host, &target) || (found && host->kind != HOST_NAME))
			continue;
		if (host->port ? !is_denied(policy, name, host->port)
			       : !is_denied(policy, name, HTTP_PORT) || !is_denied(policy, name, HTTPS_PORT))
			found = &policy->allow[i];
	}
	return found;
}

bool network_limits_requests(const struct network_policy *policy, const struct host_rule *target)
{
	for_each_deciding(rule, policy, target)
		if (!has_limits(rule))
			return false;
	return highest_rank(policy, target);
}

static bool allows_request(const struct allow_rule *rule, const char *method, const char *path)
{
	bool by_method = !rule->has_methods, by_path = !rule->has_paths;
	for (size_t i = 0; !by_method && i < rule->methods.count; i++)
		by_method = strcmp(rule->methods.items[i], method) == 0;
	for (size_t i = 0; by_method && !by_path && i < rule->paths.count; i++)
		by_path = url_path_matches(rule->paths.items[i], path);
	return by_method && by_path;
}

bool network_allows_request(const struct network_policy *policy, const struct host_rule *target,
			    const char *method, const char *path)
{
	for_each_deciding(rule, policy, target)
		if (allows_request(rule, method, path))
			return true;
	return false;
}

static void describe_list(const char *title, const struct strings *list, struct buffer *out)
{
	buffer_printf(out, " %s [", title);
	for (size_t i = 0; i < list->count; i++)
		buffer_printf(out, "%s%s", i ? ", " : "", list->items[i]);
	buffer_add_text(out, "]");
}

void network_describe_limits(const struct network_policy *policy, const struct host_rule *target,
			     struct buffer *out)
{
	const char *separator = "";
	for_each_deciding(rule, policy, target) {
		buffer_printf(out, "%s%s", separator, host_rule_text(&rule->host).text);
		if (rule->has_methods)
			describe_list("methods", &rule->methods, out);
		if (rule->has_paths)
			describe_list("paths", &rule->paths, out);
		separator = "; ";
	}
}

const struct ip_address *network_pinned_address(const struct network_policy *policy,
						const struct hostname *name)
{
	for (size_t i = 0; i < policy->pin_count; i++)
		if (hostname_equal(&policy->pins[i].name, name))
			return &policy->pins[i].address;
	return NULL;
}

bool network_may_dial(const struct network_policy *policy, const struct host_rule *target,
		      const struct ip_address *address)
{
	const struct ip_address *pinned = network_pinned_address(policy, &target->name);
	if (pinned)
		return address_equal(pinned, address);
	enum address_class class = address_classify(address);
	for (size_t i = 0; class == ADDRESS_PRIVATE && i < policy->allow_count; i++)
		if (policy->allow[i].origin == RULE_PRIVATE &&
		    host_rule_covers(&policy->allow[i].host, target))
			return true;
	return class == ADDRESS_PUBLIC;
}

bool network_uses_proxy(const struct network_policy *policy, const struct host_rule *target)
{
	if (!proxy_serves(&policy->proxy, target))
		return false;
	if (target->kind == HOST_NAME)
		return !network_pinned_address(policy, &target->name);
	enum address_class class = address_classify(&target->address);
	return class == ADDRESS_PUBLIC || class == ADDRESS_PRIVATE;
}

void allow_rule_free(struct allow_rule *rule)
{
	strings_free(&rule->methods);
	strings_free(&rule->paths);
}

void network_policy_free(struct network_policy *policy)
{
	for (size_t i = 0; i < policy->allow_count; i++)
		allow_rule_free(&policy->allow[i]);
	for (size_t i = 0; i < policy->secret_count; i++)
		secret_free(&policy->secrets[i]);
	mem_free(policy->allow);
	deny_list_free(&policy->deny);
	mem_free(policy->pins);
	mem_free(policy->resolvers);
	mem_free(policy->secrets);
	mem_free(policy->published);
	strings_free(&policy->sockets);
	proxy_free(&policy->proxy);
	strings_free(&policy->trust_files);
	buffer_free(&policy->trusted);
	mem_free(policy->system_bundle);
	strings_free(&policy->deny_entries);
	*policy = (struct network_policy){0};
}
