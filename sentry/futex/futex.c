#include "sentry/futex/futex.h"

#include <errno.h>
#include <linux/futex.h>

#include "sentry/futex/queue.h"
#include "sentry/mm/atomic.h"
#include "sentry/task/task.h"

static int first_woken(const struct futex_waiter *waiters, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (waiters[i].woken)
			return (int)i;
	}
	return -1;
}

static int wait_for_one(struct task *task, struct futex_waiter *waiters,
			const struct futex_condition *conditions, size_t count, nanos deadline)
{
	int error = 0;
	for (size_t i = 0; i < count && !error; i++)
		error = futex_enqueue_if(&waiters[i], conditions[i]);
	int woken = -1;
	while (!error && woken < 0) {
		error = task_block(task, deadline);
		woken = first_woken(waiters, count);
	}
	for (size_t i = 0; i < count; i++)
		futex_dequeue(&waiters[i]);
	return woken >= 0 ? woken : error;
}

int futex_wait(struct task *task, struct futex_condition condition, uint32_t bitset, nanos deadline)
{
	struct futex_waiter waiter = {.task = task, .bitset = bitset};
	return bitset ? wait_for_one(task, &waiter, &condition, 1, deadline) : -EINVAL;
}

static long resume_wait(struct task *task)
{
	const uint64_t *saved = task->restart.values;
	struct futex_condition condition = {{uaddr_of(saved[0]), saved[1]}, (uint32_t)saved[2]};
	return futex_wait_resumable(task, condition, (uint32_t)saved[3], task->restart.deadline);
}

int futex_wait_resumable(struct task *task, struct futex_condition condition, uint32_t bitset, nanos deadline)
{
	int result = futex_wait(task, condition, bitset, deadline);
	if (result != -ERESTARTSYS || deadline == NEVER)
		return result;
	task->restart = (struct restart_block){
		.resume = resume_wait,
		.deadline = deadline,
		.values = {condition.word.address.value, condition.word.private, condition.expected, bitset},
	};
	return -ERESTART_RESTARTBLOCK;
}

int futex_wait_any(struct task *task, const struct futex_condition *conditions, size_t count, nanos deadline)
{
	struct futex_waiter waiters[FUTEX_WAITV_MAX];
	ASSERT(count <= ARRAY_SIZE(waiters));
	for (size_t i = 0; i < count; i++)
		waiters[i] = (struct futex_waiter){.task = task, .bitset = FUTEX_BITSET_MATCH_ANY};
	return wait_for_one(task, waiters, conditions, count, deadline);
}

static void wake_waiter(struct futex_waiter *waiter)
{
	futex_dequeue(waiter);
	waiter->woken = true;
	task_wake(waiter->task);
}

// As on Linux, a count below 1 still wakes one.
static int wake_key(struct futex_key key, int count, uint32_t bitset)
{
	int woken = 0;
	struct futex_waiter *next = futex_first_waiter(key);
	while (next) {
		struct futex_waiter *waiter = next;
		next = list_next(waiter, struct futex_waiter, link);
		if (waiter->kind != WAITS_FOR_WAKE)
			return -EINVAL;
		if (!(waiter->bitset & bitset))
			continue;
		wake_waiter(waiter);
		if (++woken >= count)
			break;
	}
	return woken;
}

int futex_wake(struct task *task, struct futex_word word, int count, uint32_t bitset)
{
	struct futex_key key;
	int error = bitset ? futex_key_of(task, word, &key) : -EINVAL;
	return error ? error : wake_key(key, count, bitset);
}

int futex_requeue(struct task *task, const struct futex_pair *pair, const uint32_t *expected)
{
	if (pair->first_count < 0 || pair->second_count < 0)
		return -EINVAL;
	struct futex_key keys[2];
	int error = futex_keys_of(task, pair, keys);
	if (!error && expected)
		error = futex_compare(task, pair->first, *expected);
	if (error)
		return error;

	int handled = 0;
	struct futex_waiter *next = futex_first_waiter(keys[0]);
	for (; next && handled - pair->first_count < pair->second_count; handled++) {
		struct futex_waiter *waiter = next;
		next = list_next(waiter, struct futex_waiter, link);
		if (waiter->kind != WAITS_FOR_WAKE)
			return -EINVAL;
		// One that cannot be moved is woken instead: waiters allow for that.
		if (handled < pair->first_count ||
		    (!futex_keys_equal(keys[0], keys[1]) && futex_enqueue(waiter, keys[1])))
			wake_waiter(waiter);
	}
	return handled;
}

static int32_t signed_field(uint32_t operation, int shift)
{
	int32_t field = (int32_t)(operation >> shift & 0xfff);
	return field < 0x800 ? field : field - 0x1000;
}

static int apply_operation(uint32_t value, const void *argument, uint32_t *result)
{
	uint32_t operation = *(const uint32_t *)argument;
	uint32_t operand = (uint32_t)signed_field(operation, 12);
	if (operation >> 28 & FUTEX_OP_OPARG_SHIFT)
		operand = 1U << (operand & 31);
	const uint32_t results[] = {
		[FUTEX_OP_SET] = operand,         [FUTEX_OP_ADD] = value + operand,
		[FUTEX_OP_OR] = value | operand,  [FUTEX_OP_ANDN] = value & ~operand,
		[FUTEX_OP_XOR] = value ^ operand,
	};
	uint32_t kind = operation >> 28 & 7;
	if (kind >= ARRAY_SIZE(results))
		return -ENOSYS;
	*result = results[kind];
	return 0;
}

// 1, 0 or -ENOSYS.
static int comparison_holds(uint32_t operation, int32_t value)
{
	int32_t operand = signed_field(operation, 0);
	const bool results[] = {
		[FUTEX_OP_CMP_EQ] = value == operand,  [FUTEX_OP_CMP_NE] = value != operand,
		[FUTEX_OP_CMP_LT] = (value < operand), [FUTEX_OP_CMP_LE] = value <= operand,
		[FUTEX_OP_CMP_GT] = (value > operand), [FUTEX_OP_CMP_GE] = value >= operand,
	};
	uint32_t kind = operation >> 24 & 15;
	return kind < ARRAY_SIZE(results) ? results[kind] : -ENOSYS;
}

int futex_wake_operation(struct task *task, const struct futex_pair *pair, uint32_t operation)
{
	struct futex_key keys[2];
	uint32_t old = 0;
	int error = futex_keys_of(task, pair, keys);
	if (!error)
		error = user_word_update(task, pair->second.address, apply_operation, &operation, &old);
	if (error)
		return error;
	int holds = comparison_holds(operation, (int32_t)old);
	if (holds < 0)
		return holds;

	int first = wake_key(keys[0], pair->first_count, FUTEX_BITSET_MATCH_ANY);
	if (first < 0 || !holds)
		return first;
	int second = wake_key(keys[1], pair->second_count, FUTEX_BITSET_MATCH_ANY);
	return second < 0 ? second : first + second;
}
