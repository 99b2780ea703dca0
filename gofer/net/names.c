#include "gofer/net/names.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/host.h"
#include "base/log.h"
#include "gofer/net/loop.h"
#include "gofer/net/meter.h"
#include "gofer/net/passage.h"
#include "gofer/net/resolver.h"

// 198.18.0.0/15 is set aside for benchmarks, so no real host has these.
#define FIRST_MADE_UP 0xc6120001
#define MADE_UP_COUNT 0x1fffe

#define SHORTEST_LIFETIME SECOND
#define LONGEST_LIFETIME (60 * SECOND)

struct entry {
	struct known_name known;
	struct hash_node by_name, by_address;
	bool resolving;
	int result; // of the last lookup
	nanos expiry;
};

static struct hash_table by_name, by_address;
static size_t wildcard_names;
static struct entry proxy_entry;

static uint64_t hash_name(const struct hostname *name)
{
	return hash_bytes(name->text, strlen(name->text), 0);
}

static uint64_t hash_address(const struct ip_address *address)
{
	return hash_bytes(address->bytes, sizeof address->bytes, 0);
}

static struct entry *find_entry(const struct hostname *name)
{
	hash_for_each_match(entry, &by_name, hash_name(name), struct entry, by_name) {
		if (hostname_equal(&entry->known.name, name))
			return entry;
	}
	return NULL;
}

static struct entry *add_entry(const struct hostname *name)
{
	struct entry *entry = by_name.count < MADE_UP_COUNT ? mem_alloc(sizeof *entry) : NULL;
	if (!entry)
		return NULL;
	uint32_t made_up = htonl(FIRST_MADE_UP + (uint32_t)by_name.count);
	entry->known.name = *name;
	entry->known.made_up = address_from_ipv4(&made_up);
	hash_insert(&by_name, &entry->by_name, hash_name(name));
	hash_insert(&by_address, &entry->by_address, hash_address(&entry->known.made_up));
	return entry;
}

static bool admit_wildcard_name(void)
{
	if (wildcard_names++ == NAMES_MAX_UNDER_WILDCARDS)
		log_notice("%d names under wildcards have been looked up; further ones will not resolve",
			   NAMES_MAX_UNDER_WILDCARDS);
	return wildcard_names <= NAMES_MAX_UNDER_WILDCARDS;
}

static bool is_on_interface(const struct ifaddrs *interfaces, const struct ip_address *address)
{
	for (; interfaces; interfaces = interfaces->ifa_next) {
		struct ip_endpoint own;
		if (interfaces->ifa_addr && endpoint_from_socket_address(interfaces->ifa_addr, &own) &&
		    address_equal(&own.address, address))
			return true;
	}
	return false;
}

static int drop_own_addresses(struct address_list *addresses)
{
	struct ifaddrs *interfaces;
	if (getifaddrs(&interfaces) < 0)
		return host_error();
	struct address_list found = *addresses;
	addresses->count = 0;
	for (size_t i = 0; i < found.count; i++) {
		struct ip_address carried = address_unwrap(&found.items[i]);
		if (!is_on_interface(interfaces, &found.items[i]) && !is_on_interface(interfaces, &carried))
			address_list_add(addresses, &found.items[i]);
	}
	freeifaddrs(interfaces);
	return 0;
}

static int ask_upstream(const struct entry *entry, struct resolution *found)
{
	bool is_workloads = entry != &proxy_entry;
	int error = is_workloads ? meter_charge_name(&entry->known.name) : 0;
	if (!error)
		error = resolver_find(&entry->known.name, found);
	return error || !is_workloads ? error : drop_own_addresses(&found->addresses);
}

static int refresh(const struct network_policy *policy, struct entry *entry)
{
	while (entry->resolving)
		loop_sleep(NEVER);
	if (clock_now() < entry->expiry)
		return entry->result;
	const struct ip_address *pin = network_pinned_address(policy, &entry->known.name);
	if (pin) {
		address_list_add(&entry->known.addresses, pin);
		entry->expiry = NEVER;
		return 0;
	}

	struct resolution found = {0};
	entry->resolving = true;
	entry->result = ask_upstream(entry, &found);
	entry->resolving = false;
	loop_wake_all();
	if (!entry->result)
		entry->known.addresses = found.addresses;
	nanos lifetime = entry->result ? 0 : min_i64(found.lifetime, LONGEST_LIFETIME);
	entry->expiry = deadline_after(max_i64(lifetime, SHORTEST_LIFETIME));
	return entry->result;
}

int names_look_up(const struct network_policy *policy, const struct hostname *name,
		  const struct known_name **out)
{
	struct passage passage = {policy, host_named(name, 0), .actor = report_actor()};
	const struct allow_rule *rule = network_rule_for_lookup(policy, name);
	if (!rule) {
		passage_deny_target(&passage, "resolve");
		return -ENOENT;
	}
	struct entry *entry = find_entry(name);
	if (!entry && rule->host.kind == HOST_SUBDOMAINS && !network_pinned_address(policy, name) &&
	    !admit_wildcard_name()) {
		passage_deny_with_fix(&passage, "resolve", "network.allow", "--allow");
		return -ENOENT;
	}
	if (!entry && !(entry = add_entry(name)))
		return -ENOMEM;

	passage_report(&passage, REPORT_RESOLVE, NULL, NULL);
	int error = network_uses_proxy(policy, &passage.target) ? 0 : refresh(policy, entry);
	if (error == -EDQUOT) {
		passage_deny(&passage, "resolve", "network.upload", NULL);
		return -ENOENT;
	}
	if (!error)
		*out = &entry->known;
	return error;
}

int names_find_proxy(const struct network_policy *policy, struct address_list *out)
{
	const struct host_rule *server = &policy->proxy.server;
	if (server->kind == HOST_RANGE) {
		address_list_add(out, &server->address);
		return 0;
	}
	proxy_entry.known.name = server->name;
	int error = refresh(policy, &proxy_entry);
	*out = proxy_entry.known.addresses;
	return error;
}

const struct known_name *names_behind(const struct ip_address *made_up)
{
	hash_for_each_match(entry, &by_address, hash_address(made_up), struct entry, by_address) {
		if (address_equal(&entry->known.made_up, made_up))
			return &entry->known;
	}
	return NULL;
}
