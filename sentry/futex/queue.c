#include "sentry/futex/queue.h"

#include <errno.h>

#include "base/alloc.h"
#include "sentry/mm/area.h"
#include "sentry/mm/backing.h"
#include "sentry/mm/copy.h"
#include "sentry/task/task.h"

// As on Linux, a private call and a shared one never meet, even on one word of private memory.
#define KEY_NOT_PRIVATE 1

static struct hash_table queues;

int futex_key_of(struct task *task, struct futex_word word, struct futex_key *key)
{
	uint64_t address = word.address.value;
	if (address % sizeof(uint32_t))
		return -EINVAL;
	if (!user_range_is_valid(word.address, sizeof(uint32_t)))
		return -EFAULT;
	if (word.private) {
		*key = (struct futex_key){task->mm, address};
		return 0;
	}

	const struct area *area = area_at(task->mm, address);
	if (!area || !area->is.protection)
		return -EFAULT;
	// Only a read tells whether a file still reaches this far.
	if (area->is.backing && area->is.backing->file && futex_compare(task, word, 0) == -EFAULT)
		return -EFAULT;
	if (area->is.backing && (area->is.flags & AREA_SHARED))
		*key = (struct futex_key){area->is.backing->identity, mapping_offset_at(&area->is, address)};
	else
		*key = (struct futex_key){task->mm, address | KEY_NOT_PRIVATE};
	return 0;
}

int futex_keys_of(struct task *task, const struct futex_pair *pair, struct futex_key keys[2])
{
	int error = futex_key_of(task, pair->first, &keys[0]);
	return error ? error : futex_key_of(task, pair->second, &keys[1]);
}

static uint64_t hash_key(struct futex_key key)
{
	return hash_u64(hash_u64((uintptr_t)key.object) ^ key.offset);
}

struct futex_queue *futex_queue_find(struct futex_key key)
{
	hash_for_each_match(queue, &queues, hash_key(key), struct futex_queue, by_key) {
		if (futex_keys_equal(queue->key, key))
			return queue;
	}
	return NULL;
}

struct futex_waiter *futex_first_waiter(struct futex_key key)
{
	struct futex_queue *queue = futex_queue_find(key);
	return queue ? list_first(&queue->waiters, struct futex_waiter, link) : NULL;
}

void futex_queue_set_owner(struct futex_queue *queue, struct task *owner)
{
	list_remove(&queue->owner_link);
	queue->owner = owner;
	if (owner)
		list_append(&owner->futex.contended_locks, &queue->owner_link);
}

int futex_enqueue(struct futex_waiter *waiter, struct futex_key key)
{
	struct futex_queue *queue = futex_queue_find(key);
	if (!queue) {
		queue = mem_alloc(sizeof(*queue));
		if (!queue)
			return -ENOMEM;
		queue->key = key;
		hash_insert(&queues, &queue->by_key, hash_key(key));
	}
	ASSERT(waiter->queue != queue);
	futex_dequeue(waiter);
	waiter->queue = queue;
	list_append(&queue->waiters, &waiter->link);
	return 0;
}

void futex_dequeue(struct futex_waiter *waiter)
{
	struct futex_queue *queue = TAKE(waiter->queue);
	if (!queue)
		return;
	list_remove(&waiter->link);
	if (!list_is_empty(&queue->waiters))
		return;
	futex_queue_set_owner(queue, NULL);
	hash_remove(&queues, &queue->by_key);
	mem_free(queue);
}

int futex_compare(struct task *task, struct futex_word word, uint32_t expected)
{
	uint32_t value;
	if (copy_from_user_now(task, &value, word.address, sizeof(value)))
		return -EFAULT;
	return value == expected ? 0 : -EAGAIN;
}

int futex_enqueue_if(struct futex_waiter *waiter, struct futex_condition condition)
{
	struct futex_key key;
	int error = futex_key_of(waiter->task, condition.word, &key);
	if (!error)
		error = futex_compare(waiter->task, condition.word, condition.expected);
	return error ? error : futex_enqueue(waiter, key);
}
