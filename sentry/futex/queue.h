// The table of futex waiters: a queue for each word that has any. Nothing here sleeps.
#pragma once

#include "base/hash.h"
#include "sentry/futex/futex.h"

// Names a word whatever its address: by the address space, or by the shared object that holds it.
struct futex_key {
	const void *object;
	uint64_t offset;
};

struct futex_queue {
	struct hash_node by_key;
	struct futex_key key;
	struct list waiters; // never empty
	struct task *owner;  // of a lock
	struct list_node owner_link;
};

enum futex_waiter_kind {
	WAITS_FOR_WAKE,
	WAITS_FOR_LOCK,
	WAITS_FOR_REQUEUE, // to the lock at `lock_key`
};

struct futex_waiter {
	struct task *task;
	enum futex_waiter_kind kind;
	uint32_t bitset;
	struct futex_key lock_key;
	bool woken;
	bool owner_died;           // it got a lock whose word still names the last owner
	struct futex_queue *queue; // NULL while on none
	struct list_node link;
};

// -EINVAL for a misaligned word, or -EFAULT.
MUST_CHECK int futex_key_of(struct task *task, struct futex_word word, struct futex_key *key);
MUST_CHECK int futex_keys_of(struct task *task, const struct futex_pair *pair, struct futex_key keys[2]);

static inline bool futex_keys_equal(struct futex_key a, struct futex_key b)
{
	return a.object == b.object && a.offset == b.offset;
}

// NULL if nobody waits there.
struct futex_queue *futex_queue_find(struct futex_key key);
struct futex_waiter *futex_first_waiter(struct futex_key key);
// Takes NULL for nobody.
void futex_queue_set_owner(struct futex_queue *queue, struct task *owner);

// Puts the waiter last in a queue that it is not in yet, and takes it off any other. 0 or -ENOMEM.
MUST_CHECK int futex_enqueue(struct futex_waiter *waiter, struct futex_key key);
// Does nothing to a waiter that is on no queue.
void futex_dequeue(struct futex_waiter *waiter);

// 0 if the word holds `expected`, -EAGAIN if not, or -EFAULT.
MUST_CHECK int futex_compare(struct task *task, struct futex_word word, uint32_t expected);
// Queues the waiter if the condition holds.
MUST_CHECK int futex_enqueue_if(struct futex_waiter *waiter, struct futex_condition condition);
