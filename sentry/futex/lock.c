// Priority-inheritance futexes. The word holds its owner's thread id. While others wait, their queue names
// the owner too, and that is what counts. A waiter that is given the lock stays queued until it has run, so
// that the lock is never without an owner on record.
#include "sentry/futex/lock.h"

#include <errno.h>
#include <linux/futex.h>

#include "sentry/futex/queue.h"
#include "sentry/mm/atomic.h"
#include "sentry/task/task.h"

// Changing a word sleeps. This keeps the words in step with their queues, and the waiters where they are.
static struct fiber_mutex all_locks;

struct claim {
	pid_t tid;
	bool owned_on_record;
};

static pid_t owner_in(uint32_t value)
{
	return (pid_t)(value & FUTEX_TID_MASK);
}

// Takes a free lock, and marks any other as waited for.
static int claim_word(uint32_t value, const void *argument, uint32_t *result)
{
	const struct claim *claim = argument;
	if (owner_in(value) == claim->tid)
		return -EDEADLK;
	bool is_free = !owner_in(value) && !claim->owned_on_record;
	*result = is_free ? (value & FUTEX_OWNER_DIED) | (uint32_t)claim->tid : value | FUTEX_WAITERS;
	return 0;
}

static int inherit_word(uint32_t value, const void *heir, uint32_t *result)
{
	*result = (uint32_t)((const struct task *)heir)->tid | FUTEX_WAITERS | FUTEX_OWNER_DIED;
	return 0;
}

struct handover {
	pid_t from;
	uint32_t value;
};

static int release_word(uint32_t value, const void *argument, uint32_t *result)
{
	const struct handover *handover = argument;
	*result = handover->value;
	return owner_in(value) == handover->from ? 0 : -EPERM;
}

static int queue_behind(struct futex_waiter *waiter, struct futex_key key, struct task *owner)
{
	int error = futex_enqueue(waiter, key);
	if (error)
		return error;
	waiter->kind = WAITS_FOR_LOCK;
	futex_queue_set_owner(waiter->queue, owner);
	return 0;
}

// Either takes the lock for the waiter, which is then woken and on no queue, or queues it there.
static int take_or_queue(struct task *task, struct futex_word word, struct futex_key key,
			 struct futex_waiter *waiter)
{
	for (;;) {
		const struct futex_queue *queue = futex_queue_find(key);
		if (queue && !queue->owner)
			return -EINVAL;
		struct task *owner = queue ? queue->owner : NULL;
		struct claim claim = {waiter->task->tid, owner};
		uint32_t old = 0;
		int error = user_word_update(task, word.address, claim_word, &claim, &old);
		if (error)
			return error;
		if (!claim.owned_on_record && !owner_in(old)) {
			futex_dequeue(waiter);
			waiter->woken = true;
			return 0;
		}

		// A plain waiter may have taken the queue with it meanwhile, and left its owner free to end.
		queue = futex_queue_find(key);
		owner = queue ? queue->owner : NULL;
		if (!owner)
			owner = task_find(owner_in(old));
		if (owner == waiter->task)
			return -EDEADLK;
		if (owner && owner->mm && !owner->futex.gone)
			return queue_behind(waiter, key, owner);
		// An owner that ended just now has marked the word through its robust list.
		if (futex_compare(task, word, old | FUTEX_WAITERS) != -EAGAIN || task_is_killed(task))
			return -ESRCH;
	}
}

// Sleeps until the waiter has the lock, unless `error` says that it should not try.
static int await_lock(struct futex_waiter *waiter, struct futex_word word, int error, nanos deadline)
{
	while (!error && !waiter->woken)
		error = task_block(waiter->task, deadline);

	fiber_mutex_lock(&all_locks);
	uint32_t old;
	if (waiter->woken)
		error = waiter->owner_died ? user_word_update(waiter->task, word.address, inherit_word,
							      waiter->task, &old)
					   : 0;
	futex_dequeue(waiter);
	fiber_mutex_unlock(&all_locks);
	return error;
}

static int acquire(struct task *task, struct futex_word word, bool waits, nanos deadline)
{
	struct futex_key key;
	int error = futex_key_of(task, word, &key);
	if (error)
		return error;
	struct futex_waiter waiter = {.task = task};
	fiber_mutex_lock(&all_locks);
	error = take_or_queue(task, word, key, &waiter);
	fiber_mutex_unlock(&all_locks);
	if (error || !waiter.queue)
		return error;
	error = await_lock(&waiter, word, waits ? 0 : -EAGAIN, deadline);
	return error == -ERESTARTSYS ? -ERESTARTNOINTR : error;
}

int futex_lock(struct task *task, struct futex_word word, nanos deadline)
{
	return acquire(task, word, true, deadline);
}

int futex_try_lock(struct task *task, struct futex_word word)
{
	return acquire(task, word, false, NEVER);
}

static struct futex_waiter *next_owner(struct futex_queue *queue)
{
	list_for_each(waiter, &queue->waiters, struct futex_waiter, link) {
		if (waiter->kind == WAITS_FOR_LOCK && !waiter->woken)
			return waiter;
	}
	return NULL;
}

static void grant(struct futex_waiter *waiter)
{
	futex_queue_set_owner(waiter->queue, waiter->task);
	waiter->woken = true;
	task_wake(waiter->task);
}

static int release(struct task *task, struct futex_word word)
{
	uint32_t value;
	if (copy_from_user_now(task, &value, word.address, sizeof(value)))
		return -EFAULT;
	if (owner_in(value) != task->tid)
		return -EPERM;
	struct futex_key key;
	int error = futex_key_of(task, word, &key);
	if (error)
		return error;
	struct futex_queue *queue = futex_queue_find(key);
	if (queue && queue->owner != task)
		return -EINVAL;

	struct futex_waiter *heir = queue ? next_owner(queue) : NULL;
	struct handover handover = {task->tid, heir ? (uint32_t)heir->task->tid | FUTEX_WAITERS : 0};
	error = user_word_update(task, word.address, release_word, &handover, &value);
	if (!error && heir)
		grant(heir);
	return error;
}

int futex_unlock(struct task *task, struct futex_word word)
{
	fiber_mutex_lock(&all_locks);
	int error = release(task, word);
	fiber_mutex_unlock(&all_locks);
	return error;
}

void futex_abandon_locks(struct task *task)
{
	const struct list *locks = &task->futex.contended_locks;
	if (list_is_empty(locks))
		return;
	fiber_mutex_lock(&all_locks);
	for (struct futex_queue *queue; (queue = list_first(locks, struct futex_queue, owner_link));) {
		struct futex_waiter *heir = next_owner(queue);
		futex_queue_set_owner(queue, NULL);
		if (heir) {
			heir->owner_died = true;
			grant(heir);
		}
	}
	fiber_mutex_unlock(&all_locks);
}

int futex_wait_for_requeue(struct task *task, struct futex_condition condition, struct futex_word lock,
			   nanos deadline)
{
	struct futex_key keys[2];
	int error = futex_keys_of(task, &(struct futex_pair){.first = condition.word, .second = lock}, keys);
	if (error)
		return error;
	if (futex_keys_equal(keys[0], keys[1]))
		return -EINVAL;
	struct futex_waiter waiter = {.task = task, .kind = WAITS_FOR_REQUEUE, .lock_key = keys[1]};
	error = futex_enqueue_if(&waiter, condition);
	if (error)
		return error;

	error = await_lock(&waiter, lock, 0, deadline);
	if (error != -ERESTARTSYS)
		return error;
	// Once it has been moved, starting over would wait for what has already happened.
	return waiter.kind == WAITS_FOR_REQUEUE ? -ERESTARTNOINTR : -EAGAIN;
}

static int move_to_lock(struct task *task, const struct futex_pair *pair, const struct futex_key keys[2])
{
	int moved = 0;
	for (; moved <= pair->second_count; moved++) {
		struct futex_waiter *waiter = futex_first_waiter(keys[0]);
		if (!waiter)
			break;
		if (waiter->kind != WAITS_FOR_REQUEUE || !futex_keys_equal(waiter->lock_key, keys[1]))
			return -EINVAL;
		int error = take_or_queue(task, pair->second, keys[1], waiter);
		if (error)
			return error;
		if (waiter->woken)
			task_wake(waiter->task);
	}
	return moved;
}

int futex_requeue_to_lock(struct task *task, const struct futex_pair *pair, uint32_t expected)
{
	if (pair->first_count != 1 || pair->second_count < 0)
		return -EINVAL;
	struct futex_key keys[2];
	int result = futex_keys_of(task, pair, keys);
	if (result)
		return result;
	if (futex_keys_equal(keys[0], keys[1]))
		return -EINVAL;

	fiber_mutex_lock(&all_locks);
	result = futex_compare(task, pair->first, expected);
	if (!result)
		result = move_to_lock(task, pair, keys);
	fiber_mutex_unlock(&all_locks);
	return result;
}
