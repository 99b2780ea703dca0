// poll and select, and their forms with a signal mask.
#include <sys/personality.h>

#include "base/alloc.h"
#include "sentry/fs/event/poll.h"
#include "sentry/fs/event/select.h"
#include "sentry/task/task.h"
#include "sentry/time/user_time.h"
#include "syscalls/optional.h"

static long poll_user(struct task *task, struct uaddr address, unsigned count, nanos deadline)
{
	if (count > task_limit(task, RLIMIT_NOFILE))
		return -EINVAL;
	size_t size = count * sizeof(struct pollfd);
	SCOPED_MEM struct pollfd *requests = mem_alloc_raw(size + 1);
	if (!requests)
		return -ENOMEM;
	if (size && copy_from_user(task, requests, address, size))
		return -EFAULT;

	long ready = poll_descriptors(task, requests, count, POLLERR | POLLHUP, deadline);
	if (size && copy_to_user(task, address, requests, size))
		return -EFAULT;
	return ready;
}

static long resume_poll(struct task *task)
{
	const struct restart_block *restart = &task->restart;
	long ready = poll_user(task, uaddr_of(restart->values[0]), restart->values[1], restart->deadline);
	if (ready != -ERESTARTNOHAND)
		return ready;
	task->restart.resume = resume_poll;
	return -ERESTART_RESTARTBLOCK;
}

long sys_poll(struct task *task, const struct syscall_args *args)
{
	int milliseconds = arg_int(args, 2);
	task->restart.deadline = milliseconds < 0 ? NEVER : deadline_after(milliseconds * MILLISECOND);
	task->restart.values[0] = arg_ulong(args, 0);
	task->restart.values[1] = arg_uint(args, 1);
	return resume_poll(task);
}

// Writes back the time that is left, which is also what a restarted call then waits for.
static long report_time_left(struct task *task, long result, struct uaddr timeout, nanos deadline,
			     int (*to_user)(struct task *, struct uaddr, nanos))
{
	if (deadline == NEVER)
		return result;
	if (!(task->personality & STICKY_TIMEOUTS) && !to_user(task, timeout, deadline_left(deadline)))
		return result;
	return result == -ERESTARTNOHAND ? -EINTR : result;
}

long sys_ppoll(struct task *task, const struct syscall_args *args)
{
	nanos deadline;
	int error = deadline_from_user_timeout(task, arg_address(args, 2), &deadline);
	if (!error)
		error = signal_mask_during_call(task, arg_address(args, 3), arg_ulong(args, 4));
	if (error)
		return error;
	long ready = poll_user(task, arg_address(args, 0), arg_uint(args, 1), deadline);
	return report_time_left(task, ready, arg_address(args, 2), deadline, timespec_to_user);
}

static long select_user(struct task *task, const struct syscall_args *args, nanos deadline)
{
	struct uaddr sets[SELECT_SETS] = {arg_address(args, 1), arg_address(args, 2), arg_address(args, 3)};
	return select_descriptors(task, arg_int(args, 0), sets, deadline);
}

// Unlike other calls, select takes a second or more in the microseconds.
static int deadline_from_user_timeval(struct task *task, struct uaddr from, nanos *deadline)
{
	const long microseconds = SECOND / MICROSECOND;
	struct timeval time;
	if (copy_from_user(task, &time, from, sizeof(time)))
		return -EFAULT;
	time = (struct timeval){nanos_add(time.tv_sec, time.tv_usec / microseconds),
				time.tv_usec % microseconds};
	nanos duration;
	int error = timeval_to_nanos(time, &duration);
	if (!error)
		*deadline = deadline_after(duration);
	return error;
}

long sys_select(struct task *task, const struct syscall_args *args)
{
	struct uaddr timeout = arg_address(args, 4);
	nanos deadline = NEVER;
	int error = uaddr_is_null(timeout) ? 0 : deadline_from_user_timeval(task, timeout, &deadline);
	if (error)
		return error;
	return report_time_left(task, select_user(task, args, deadline), timeout, deadline, timeval_to_user);
}

long sys_pselect6(struct task *task, const struct syscall_args *args)
{
	struct uaddr timeout = arg_address(args, 4);
	nanos deadline;
	int error = deadline_from_user_timeout(task, timeout, &deadline);
	if (!error)
		error = mask_signals_if_asked(task, arg_address(args, 5));
	if (error)
		return error;
	return report_time_left(task, select_user(task, args, deadline), timeout, deadline, timespec_to_user);
}
