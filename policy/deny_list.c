#include "policy/deny_list.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/log.h"

void deny_list_add(struct deny_list *list, const struct host_rule *rule)
{
	struct host_text spelling = host_rule_text(rule);
	buffer_add(&list->rules, spelling.text, strlen(spelling.text) + 1);
	if (rule->kind == HOST_RANGE)
		list->has_prefix[rule->prefix] = true;
}

// The slot that holds this rule, or the empty one where it belongs.
static uint32_t *slot_for(const struct deny_list *list, const char *text)
{
	for (size_t i = hash_bytes(text, strlen(text), 0);; i++) {
		uint32_t *slot = &list->slots[i & list->slot_mask];
		if (!*slot || strcmp(list->rules.data + *slot - 1, text) == 0)
			return slot;
	}
}

int deny_list_index(struct deny_list *list)
{
	const struct buffer *rules = &list->rules;
	if (rules->failed || rules->length >= UINT32_MAX)
		return -ENOMEM;
	size_t count = 0, size = 1;
	for (size_t at = 0; at < rules->length; at += strlen(rules->data + at) + 1)
		count++;
	while (size <= 2 * count)
		size *= 2;
	mem_free(list->slots);
	list->slots = mem_alloc_array(size, sizeof(*list->slots));
	list->slot_mask = size - 1;
	if (!list->slots)
		return -ENOMEM;
	for (size_t at = 0; at < rules->length; at += strlen(rules->data + at) + 1)
		*slot_for(list, rules->data + at) = (uint32_t)at + 1;
	return 0;
}

// On its own port, or else on every port.
static const char *find_exactly(const struct deny_list *list, struct host_rule rule)
{
	uint32_t found = *slot_for(list, host_rule_text(&rule).text);
	if (!found && rule.port) {
		rule.port = 0;
		found = *slot_for(list, host_rule_text(&rule).text);
	}
	return found ? list->rules.data + found - 1 : NULL;
}

static const char *find_name(const struct deny_list *list, const struct host_rule *target)
{
	const char *found = find_exactly(list, *target);
	for (const char *dot = strchr(target->name.text, '.'); dot && !found; dot = strchr(dot + 1, '.')) {
		struct host_rule parent = {HOST_SUBDOMAINS, .port = target->port};
		memcpy(parent.name.text, dot + 1, strlen(dot));
		found = find_exactly(list, parent);
	}
	return found;
}

static const char *find_address(const struct deny_list *list, const struct ip_address *address, uint16_t port)
{
	for (struct host_rule range = host_at(address, port);;) {
		bool same_family = address_is_ipv4(&range.address) == address_is_ipv4(address);
		const char *found =
			list->has_prefix[range.prefix] && same_family ? find_exactly(list, range) : NULL;
		if (found || range.prefix == 0)
			return found;
		range.prefix--;
		range.address.bytes[range.prefix / 8] &= (uint8_t) ~(0x80 >> (range.prefix % 8));
	}
}

const char *deny_list_find(const struct deny_list *list, const struct host_rule *target)
{
	if (list->rules.length == 0)
		return NULL;
	ASSERT(list->slots);
	if (target->kind == HOST_NAME)
		return find_name(list, target);
	struct ip_address carried = address_unwrap(&target->address);
	const char *found = find_address(list, &target->address, target->port);
	return found ? found : find_address(list, &carried, target->port);
}

void deny_list_free(struct deny_list *list)
{
	buffer_free(&list->rules);
	mem_free(list->slots);
	*list = (struct deny_list){0};
}
