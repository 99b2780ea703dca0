#include "sentry/futex/task.h"

#include <errno.h>
#include <linux/futex.h>

#include "sentry/futex/futex.h"
#include "sentry/futex/lock.h"
#include "sentry/mm/atomic.h"
#include "sentry/task/task.h"

// The low bit of a pointer in the list marks a priority-inheritance futex.
#define ENTRY_IS_LOCK UINT64_C(1)

struct user_robust_list {
	uint64_t first;
	uint64_t word_offset; // from an entry
	uint64_t pending;     // an entry that is being added or removed
};

_Static_assert(sizeof(struct user_robust_list) == ROBUST_LIST_HEAD_SIZE, "as the workload lays it out");

static void wake_one(struct task *task, struct uaddr word)
{
	futex_wake(task, (struct futex_word){word, false}, 1, FUTEX_BITSET_MATCH_ANY);
}

static int mark_abandoned(uint32_t value, const void *owner, uint32_t *result)
{
	bool owned = (pid_t)(value & FUTEX_TID_MASK) == ((const struct task *)owner)->tid;
	*result = owned ? (value & FUTEX_WAITERS) | FUTEX_OWNER_DIED : value;
	return 0;
}

static int abandon(struct task *task, const struct user_robust_list *list, uint64_t entry, bool pending)
{
	struct uaddr word = uaddr_of((entry & ~ENTRY_IS_LOCK) + list->word_offset);
	uint32_t old = 0;
	if (word.value % sizeof(old) || user_word_update(task, word, mark_abandoned, task, &old))
		return -EFAULT;

	pid_t owner = (pid_t)(old & FUTEX_TID_MASK);
	// A task can end between freeing a word and waking its waiter.
	bool owes_wake = owner == task->tid ? old & FUTEX_WAITERS : pending && owner == 0;
	if (owes_wake && !(entry & ENTRY_IS_LOCK))
		wake_one(task, word);
	return 0;
}

static void walk_robust_list(struct task *task, struct uaddr head)
{
	struct user_robust_list list;
	if (uaddr_is_null(head) || copy_from_user_now(task, &list, head, sizeof(list)))
		return;
	uint64_t entry = list.first;
	for (int step = 0; step < ROBUST_LIST_LIMIT && (entry & ~ENTRY_IS_LOCK) != head.value; step++) {
		// Whoever gets this lock next may free it, so the link is read first.
		uint64_t next = 0;
		int error = copy_from_user_now(task, &next, uaddr_of(entry & ~ENTRY_IS_LOCK), sizeof(next));
		if ((entry != list.pending && abandon(task, &list, entry, false)) || error)
			return;
		entry = next;
	}
	if (list.pending & ~ENTRY_IS_LOCK)
		abandon(task, &list, list.pending, true);
}

void futex_task_exit(struct task *task)
{
	walk_robust_list(task, task->futex.robust_list);
	task->futex.robust_list = uaddr_of(0);
	futex_abandon_locks(task);
	task->futex.gone = task->exiting;
}

void futex_clear_and_wake(struct task *task, struct uaddr word)
{
	const uint32_t zero = 0;
	if (copy_to_user_now(task, word, &zero, sizeof(zero)) == 0)
		wake_one(task, word);
}
