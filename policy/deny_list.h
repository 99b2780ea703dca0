// The hosts of network.deny. A list may hold millions, so it is kept as text with a hash index, and a check
// costs one probe for each label of a name. A rule without a port covers every port. Zeroed means empty.
#pragma once

#include "policy/host_rule.h"

struct deny_list {
	struct buffer rules; // each in its one spelling, followed by a NUL
	bool has_prefix[ADDRESS_BITS + 1];
	uint32_t *slots; // where a rule starts, plus one; 0 for none
	size_t slot_mask;
};

// A failure sticks in `rules`.
void deny_list_add(struct deny_list *list, const struct host_rule *rule);
// Call it after the last addition and before the first search. 0 or -ENOMEM.
MUST_CHECK int deny_list_index(struct deny_list *list);
// The text of a rule that covers a single host, or NULL. With a port of 0, only a rule for every port does.
const char *deny_list_find(const struct deny_list *list, const struct host_rule *target);
void deny_list_free(struct deny_list *list);
