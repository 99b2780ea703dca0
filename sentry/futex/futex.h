// Futexes. The kernel lock makes comparing a word and queueing one step, so no wake-up can be lost. Waiters
// are served in the order they came. Each function follows futex(2), and gives a result or a negative errno.
#pragma once

#include "base/clock.h"
#include "sentry/mm/user.h"

struct futex_word {
	struct uaddr address;
	bool private; // FUTEX_PRIVATE_FLAG
};

struct futex_condition {
	struct futex_word word;
	uint32_t expected;
};

// Gives -ERESTARTSYS when interrupted.
int futex_wait(struct task *task, struct futex_condition condition, uint32_t bitset, nanos deadline);
// The same, but a wait with a deadline goes on through the restart block, and is ended by any handler.
int futex_wait_resumable(struct task *task, struct futex_condition condition, uint32_t bitset,
			 nanos deadline);
// Takes up to FUTEX_WAITV_MAX, and gives the index of one that was woken.
int futex_wait_any(struct task *task, const struct futex_condition *conditions, size_t count, nanos deadline);

int futex_wake(struct task *task, struct futex_word word, int count, uint32_t bitset);

// A call on two words.
struct futex_pair {
	struct futex_word first, second;
	int first_count, second_count;
};

// `expected` may be NULL.
int futex_requeue(struct task *task, const struct futex_pair *pair, const uint32_t *expected);
int futex_wake_operation(struct task *task, const struct futex_pair *pair, uint32_t operation);

// Priority-inheritance futexes, which are locks that the kernel hands from owner to waiter. The host does the
// scheduling, so no priority moves.
int futex_lock(struct task *task, struct futex_word word, nanos deadline);
int futex_try_lock(struct task *task, struct futex_word word);
int futex_unlock(struct task *task, struct futex_word word);
int futex_wait_for_requeue(struct task *task, struct futex_condition condition, struct futex_word lock,
			   nanos deadline);
int futex_requeue_to_lock(struct task *task, const struct futex_pair *pair, uint32_t expected);
