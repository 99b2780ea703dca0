// The few addresses of one host, in the order in which to try them.
#pragma once

#include "policy/address.h"

#define ADDRESS_LIST_MAX 8

struct address_list {
	struct ip_address items[ADDRESS_LIST_MAX];
	size_t count;
};

// Those that do not fit are dropped.
static inline void address_list_add(struct address_list *list, const struct ip_address *address)
{
	if (list->count < ADDRESS_LIST_MAX)
		list->items[list->count++] = *address;
}
