// An intrusive hash table. A zeroed table is empty; it must not be moved once used. Inserting cannot fail: if
// the table cannot grow, its chains do. The caller compares keys.
#pragma once

#include "base/list.h"

struct hash_node {
	struct hash_node *next;
	uint64_t hash;
};

struct hash_table {
	struct hash_node **buckets;
	size_t mask;
	size_t count;
	struct hash_node *only_bucket;
};

uint64_t hash_u64(uint64_t value);
uint64_t hash_bytes(const void *data, size_t size, uint64_t seed);

void hash_insert(struct hash_table *table, struct hash_node *node, uint64_t hash);
void hash_remove(struct hash_table *table, struct hash_node *node);
// Frees the buckets, not the nodes. Removing the last node does so too.
void hash_free(struct hash_table *table);

// The next node with this hash, or any next node; the first one if `after` is NULL.
struct hash_node *hash_next_match(const struct hash_table *table, const struct hash_node *after,
				  uint64_t hash);
struct hash_node *hash_next(const struct hash_table *table, const struct hash_node *after);

#define hash_item(node, type, member) ((type *)list_node_owner((void *)(node), offsetof(type, member)))
#define hash_for_each_match(item, table, wanted, type, member) \
	for (type *item = hash_item(hash_next_match(table, NULL, wanted), type, member); item; \
	     item = hash_item(hash_next_match(table, &item->member, item->member.hash), type, member))
// The body may remove or free `item`, but must not insert.
#define hash_for_each_safe(item, table, type, member) \
	for (type *item = hash_item(hash_next(table, NULL), type, member), *item##_next; \
	     item && (item##_next = hash_item(hash_next(table, &item->member), type, member), true); \
	     item = item##_next)
