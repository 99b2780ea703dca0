#include "base/hash.h"

#include <string.h>

#include "base/alloc.h"
#include "base/log.h"

uint64_t hash_u64(uint64_t value)
{
	// The address of a static object varies from run to run, so collisions cannot be prepared.
	static const char salt;
	unsigned __int128 product = (unsigned __int128)(value ^ (uintptr_t)&salt) * 0x9e3779b97f4a7c15;
	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(const void *data, size_t size, uint64_t seed)
{
	uint64_t hash = hash_u64(seed + size);
	const uint8_t *at = data;
	uint64_t word;
	for (; size > sizeof word; at += sizeof word, size -= sizeof word) {
		memcpy(&word, at, sizeof word);
		hash = hash_u64(hash ^ word);
	}
	for (word = 0; size > 0; size--)
		word = word << 8 | *at++;
	return hash_u64(hash ^ word);
}

static void push(struct hash_node **bucket, struct hash_node *node)
{
	node->next = *bucket;
	*bucket = node;
}

static void grow(struct hash_table *table)
{
	size_t size = (table->mask + 1) * 4;
	struct hash_node **buckets = mem_alloc_array(size, sizeof(struct hash_node *));
	if (!buckets)
		return;
	for (size_t i = 0; i <= table->mask; i++) {
		for (struct hash_node *node = table->buckets[i], *next; node; node = next) {
			next = node->next;
			push(&buckets[node->hash & (size - 1)], node);
		}
	}
	size_t count = table->count;
	hash_free(table);
	*table = (struct hash_table){.buckets = buckets, .mask = size - 1, .count = count};
}

void hash_insert(struct hash_table *table, struct hash_node *node, uint64_t hash)
{
	if (!table->buckets)
		table->buckets = &table->only_bucket;
	// Each node in a chain is a cache miss.
	if (table->count > table->mask / 2 + 4)
		grow(table);
	node->hash = hash;
	push(&table->buckets[hash & table->mask], node);
	table->count++;
}

void hash_remove(struct hash_table *table, struct hash_node *node)
{
	struct hash_node **link = &table->buckets[node->hash & table->mask];
	for (; *link != node; link = &(*link)->next)
		ASSERT(*link);
	*link = node->next;
	if (--table->count == 0)
		hash_free(table);
}

void hash_free(struct hash_table *table)
{
	if (table->buckets != &table->only_bucket)
		mem_free(table->buckets);
	*table = (struct hash_table){0};
}

struct hash_node *hash_next_match(const struct hash_table *table, const struct hash_node *after,
				  uint64_t hash)
{
	if (!table->buckets)
		return NULL;
	struct hash_node *node = after ? after->next : table->buckets[hash & table->mask];
	while (node && node->hash != hash)
		node = node->next;
	return node;
}

struct hash_node *hash_next(const struct hash_table *table, const struct hash_node *after)
{
	if (after && after->next)
		return after->next;
	for (size_t i = after ? (after->hash & table->mask) + 1 : 0; table->buckets && i <= table->mask; i++)
		if (table->buckets[i])
			return table->buckets[i];
	return NULL;
}
