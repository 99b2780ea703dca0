// Handlers for futex, the futex2 calls and robust lists.
#include <linux/futex.h>

#include "sentry/futex/futex.h"
#include "sentry/task/task.h"
#include "sentry/time/user_time.h"
#include "syscalls/syscall.h"

static int read_deadline(struct task *task, int operation, struct uaddr timeout, nanos *deadline)
{
	clockid_t clock = operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
	int error = 0;
	switch (operation & FUTEX_CMD_MASK) {
	case FUTEX_WAIT_BITSET:
	case FUTEX_WAIT_REQUEUE_PI:
	case FUTEX_LOCK_PI2:
		return deadline_from_user_moment(task, timeout, clock, deadline);
	case FUTEX_WAIT:
		error = deadline_from_user_timeout(task, timeout, deadline);
		break;
	case FUTEX_LOCK_PI:
		error = deadline_from_user_moment(task, timeout, CLOCK_REALTIME, deadline);
		break;
	default:
		break;
	}
	// Only the first three let the caller choose a clock.
	return !error && clock == CLOCK_REALTIME ? -ENOSYS : error;
}

long sys_futex(struct task *task, const struct syscall_args *args)
{
	int operation = arg_int(args, 1);
	nanos deadline = NEVER;
	int error = read_deadline(task, operation, arg_address(args, 3), &deadline);
	if (error)
		return error;

	bool private = operation & FUTEX_PRIVATE_FLAG;
	struct futex_word word = {arg_address(args, 0), private};
	struct futex_condition condition = {word, arg_uint(args, 2)};
	struct futex_pair pair = {word, {arg_address(args, 4), private}, arg_int(args, 2), arg_int(args, 3)};
	uint32_t last = arg_uint(args, 5);
	switch (operation & FUTEX_CMD_MASK) {
	case FUTEX_WAIT:
		return futex_wait_resumable(task, condition, FUTEX_BITSET_MATCH_ANY, deadline);
	case FUTEX_WAIT_BITSET:
		return futex_wait_resumable(task, condition, last, deadline);
	case FUTEX_WAKE:
		return futex_wake(task, word, arg_int(args, 2), FUTEX_BITSET_MATCH_ANY);
	case FUTEX_WAKE_BITSET:
		return futex_wake(task, word, arg_int(args, 2), last);
	case FUTEX_REQUEUE:
		return futex_requeue(task, &pair, NULL);
	case FUTEX_CMP_REQUEUE:
		return futex_requeue(task, &pair, &last);
	case FUTEX_WAKE_OP:
		return futex_wake_operation(task, &pair, last);
	case FUTEX_LOCK_PI:
	case FUTEX_LOCK_PI2:
		return futex_lock(task, word, deadline);
	case FUTEX_TRYLOCK_PI:
		return futex_try_lock(task, word);
	case FUTEX_UNLOCK_PI:
		return futex_unlock(task, word);
	case FUTEX_WAIT_REQUEUE_PI:
		return futex_wait_for_requeue(task, condition, pair.second, deadline);
	case FUTEX_CMP_REQUEUE_PI:
		return futex_requeue_to_lock(task, &pair, last);
	default:
		return -ENOSYS;
	}
}

// Of the sizes that futex2 can name, Linux too has only 32 bits.
static int decode_condition(const struct futex_waitv *raw, struct futex_condition *out)
{
	if ((raw->flags & ~FUTEX_PRIVATE_FLAG) != FUTEX_32 || raw->__reserved || raw->val > UINT32_MAX)
		return -EINVAL;
	*out = (struct futex_condition){{uaddr_of(raw->uaddr), raw->flags & FUTEX_PRIVATE_FLAG},
					(uint32_t)raw->val};
	return 0;
}

static int read_conditions(struct task *task, struct uaddr from, struct futex_condition *out, size_t count)
{
	struct futex_waitv raw[FUTEX_WAITV_MAX];
	if (uaddr_is_null(from) || count == 0 || count > ARRAY_SIZE(raw))
		return -EINVAL;
	int error = copy_from_user(task, raw, from, count * sizeof(raw[0]));
	for (size_t i = 0; i < count && !error; i++)
		error = decode_condition(&raw[i], &out[i]);
	return error;
}

// The timeout is argument number `index`, and its clock follows it.
static int read_moment(struct task *task, const struct syscall_args *args, int index, nanos *deadline)
{
	struct uaddr timeout = arg_address(args, index);
	clockid_t clock = arg_int(args, index + 1);
	if (!uaddr_is_null(timeout) && clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC)
		return -EINVAL;
	return deadline_from_user_moment(task, timeout, clock, deadline);
}

long sys_futex_waitv(struct task *task, const struct syscall_args *args)
{
	struct futex_condition conditions[FUTEX_WAITV_MAX];
	size_t count = arg_uint(args, 1);
	nanos deadline = NEVER;
	int error = arg_uint(args, 2) ? -EINVAL : read_moment(task, args, 3, &deadline);
	if (!error)
		error = read_conditions(task, arg_address(args, 0), conditions, count);
	return error ? error : futex_wait_any(task, conditions, count, deadline);
}

long sys_futex_wait(struct task *task, const struct syscall_args *args)
{
	struct futex_waitv raw = {
		.uaddr = arg_ulong(args, 0), .val = arg_ulong(args, 1), .flags = arg_uint(args, 3)};
	struct futex_condition condition;
	if (decode_condition(&raw, &condition) || arg_ulong(args, 2) > UINT32_MAX)
		return -EINVAL;
	nanos deadline = NEVER;
	int error = read_moment(task, args, 4, &deadline);
	return error ? error : futex_wait(task, condition, arg_uint(args, 2), deadline);
}

long sys_futex_wake(struct task *task, const struct syscall_args *args)
{
	struct futex_waitv raw = {.uaddr = arg_ulong(args, 0), .flags = arg_uint(args, 3)};
	struct futex_condition condition;
	uint64_t bitset = arg_ulong(args, 1);
	if (decode_condition(&raw, &condition) || bitset == 0 || bitset > UINT32_MAX)
		return -EINVAL;
	int count = arg_int(args, 2);
	return count ? futex_wake(task, condition.word, count, (uint32_t)bitset) : 0;
}

long sys_futex_requeue(struct task *task, const struct syscall_args *args)
{
	struct futex_condition words[2];
	int error = arg_uint(args, 1) ? -EINVAL : read_conditions(task, arg_address(args, 0), words, 2);
	if (error)
		return error;
	if (words[0].word.private != words[1].word.private)
		return -EINVAL;
	struct futex_pair pair = {words[0].word, words[1].word, arg_int(args, 2), arg_int(args, 3)};
	return futex_requeue(task, &pair, &words[0].expected);
}

long sys_set_robust_list(struct task *task, const struct syscall_args *args)
{
	if (arg_ulong(args, 1) != ROBUST_LIST_HEAD_SIZE)
		return -EINVAL;
	task->futex.robust_list = arg_address(args, 0);
	return 0;
}

long sys_get_robust_list(struct task *task, const struct syscall_args *args)
{
	const struct task *target = arg_int(args, 0) ? task_find(arg_int(args, 0)) : task;
	if (!target)
		return -ESRCH;
	if (!task_may_inspect(task, target))
		return -EPERM;
	const uint64_t size = ROBUST_LIST_HEAD_SIZE;
	if (copy_to_user(task, arg_address(args, 2), &size, sizeof(size)))
		return -EFAULT;
	return copy_to_user(task, arg_address(args, 1), &target->futex.robust_list, sizeof(struct uaddr));
}
