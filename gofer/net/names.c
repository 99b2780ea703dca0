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

static int keep_dialable(const struct network_policy *policy, struct known_name *known,
			 const struct address_list *found)
{
	struct ifaddrs *interfaces;
	if (getifaddrs(&interfaces) < 0)
		return host_error();
	known->addresses.count = 0;
	for (size_t i = 0; i < found->count; i++) {
		const struct ip_address *address = &found->items[i];
		if (network_may_dial(policy, &known->name, address) && !is_on_interface(interfaces, address))
			address_list_add(&known->addresses, address);
	}
	freeifaddrs(interfaces);
	return 0;
}

static void refresh(const struct network_policy *policy, struct entry *entry)
{
	const struct ip_address *pin = network_pinned_address(policy, &entry->known.name);
	if (pin) {
		address_list_add(&entry->known.addresses, pin);
		entry->expiry = NEVER;
		return;
	}

	struct resolution found;
	entry->resolving = true;
	entry->result = resolver_find(&entry->known.name, &found);
	entry->resolving = false;
	loop_wake_all();
	if (!entry->result)
		entry->result = keep_dialable(policy, &entry->known, &found.addresses);
	nanos lifetime = entry->result ? 0 : min_i64(found.lifetime, LONGEST_LIFETIME);
	entry->expiry = deadline_after(max_i64(lifetime, SHORTEST_LIFETIME));
}

int names_look_up(const struct network_policy *policy, const struct hostname *name,
		  const struct known_name **out)
{
	const struct host_rule *rule = network_rule_for_lookup(policy, name);
	if (!rule)
		return -ENOENT;
	struct entry *entry = find_entry(name);
	if (!entry && rule->kind == HOST_SUBDOMAINS && !network_pinned_address(policy, name) &&
	    !admit_wildcard_name())
		return -ENOENT;
	if (!entry && !(entry = add_entry(name)))
		return -ENOMEM;

	while (entry->resolving)
		loop_sleep(NEVER);
	if (clock_now() >= entry->expiry)
		refresh(policy, entry);
	if (!entry->result)
		*out = &entry->known;
	return entry->result;
}

const struct known_name *names_behind(const struct ip_address *made_up)
{
	hash_for_each_match(entry, &by_address, hash_address(made_up), struct entry, by_address) {
		if (address_equal(&entry->known.made_up, made_up))
			return &entry->known;
	}
	return NULL;
}
