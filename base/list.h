// Intrusive doubly linked lists. A zeroed list is empty and a zeroed node is unlinked, so neither needs
// setting up. A list must not be moved while it has nodes.
#pragma once

#include "base/macros.h"

struct list_node {
	struct list_node *next;
	struct list_node *previous;
	struct list *list; // NULL while unlinked
};

struct list {
	struct list_node *first;
	struct list_node *last;
};

static inline bool list_is_empty(const struct list *list)
{
	return !list->first;
}

static inline bool list_is_linked(const struct list_node *node)
{
	return node->list;
}

// A NULL `position` is the end of the list.
static inline void list_insert_before(struct list *list, struct list_node *position, struct list_node *node)
{
	*node = (struct list_node){position, position ? position->previous : list->last, list};
	*(node->previous ? &node->previous->next : &list->first) = node;
	*(position ? &position->previous : &list->last) = node;
}

static inline void list_append(struct list *list, struct list_node *node)
{
	list_insert_before(list, NULL, node);
}

static inline void list_prepend(struct list *list, struct list_node *node)
{
	list_insert_before(list, list->first, node);
}

// Does nothing to an unlinked node.
static inline void list_remove(struct list_node *node)
{
	if (!node->list)
		return;
	*(node->previous ? &node->previous->next : &node->list->first) = node->next;
	*(node->next ? &node->next->previous : &node->list->last) = node->previous;
	*node = (struct list_node){0};
}

static inline void *list_node_owner(const struct list_node *node, size_t offset)
{
	return node ? (char *)node - offset : NULL;
}

// Each of these gives NULL where there is no such item.
#define list_item(node, type, member) ((type *)list_node_owner(node, offsetof(type, member)))
#define list_first(list, type, member) list_item((list)->first, type, member)
#define list_last(list, type, member) list_item((list)->last, type, member)
#define list_next(item, type, member) list_item((item)->member.next, type, member)

// Declares `item`. The safe form lets the body remove or free `item`, but no other.
#define list_for_each(item, list, type, member) \
	for (type *item = list_first(list, type, member); item; item = list_next(item, type, member))
#define list_for_each_safe(item, list, type, member) \
	for (type *item = list_first(list, type, member), *item##_next; \
	     item && (item##_next = list_next(item, type, member), true); item = item##_next)
