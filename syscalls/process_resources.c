// Resource limits, and what has been used.
#include <sys/times.h>

#include "sentry/task/limits.h"
#include "sentry/task/lookup.h"
#include "sentry/task/usage.h"
#include "syscalls/optional.h"

static int exchange_limit(struct task *task, pid_t pid, unsigned resource, struct uaddr from, struct uaddr to)
{
	struct rlimit wanted, old;
	bool setting = !uaddr_is_null(from);
	if (setting && copy_from_user(task, &wanted, from, sizeof wanted))
		return -EFAULT;
	struct task *target = task_find_or_self(task, pid);
	if (!target)
		return -ESRCH;
	int error = limits_exchange(task, target, resource, setting ? &wanted : NULL, &old);
	return error ? error : copy_to_user_if_asked(task, to, &old, sizeof old);
}

long sys_prlimit64(struct task *task, const struct syscall_args *args)
{
	return exchange_limit(task, arg_int(args, 0), arg_uint(args, 1), arg_address(args, 2),
			      arg_address(args, 3));
}

long sys_getrlimit(struct task *task, const struct syscall_args *args)
{
	unsigned resource = arg_uint(args, 0);
	if (resource >= RLIM_NLIMITS)
		return -EINVAL;
	return copy_to_user(task, arg_address(args, 1), &task->process->limits[resource],
			    sizeof(struct rlimit));
}

long sys_setrlimit(struct task *task, const struct syscall_args *args)
{
	struct uaddr from = arg_address(args, 1);
	return uaddr_is_null(from) ? -EFAULT : exchange_limit(task, 0, arg_uint(args, 0), from, uaddr_of(0));
}

long sys_getrusage(struct task *task, const struct syscall_args *args)
{
	struct accounting used;
	switch (arg_int(args, 0)) {
	case RUSAGE_SELF:
		used = process_usage(task->process, true);
		break;
	case RUSAGE_THREAD:
		used = task_usage(task, true);
		break;
	case RUSAGE_CHILDREN:
		used = task->process->reaped_children;
		break;
	default:
		return -EINVAL;
	}
	struct rusage usage = accounting_to_rusage(&used);
	return copy_to_user(task, arg_address(args, 1), &usage, sizeof usage);
}

long sys_times(struct task *task, const struct syscall_args *args)
{
	struct uaddr to = arg_address(args, 0);
	if (!uaddr_is_null(to)) {
		struct usage own = process_usage(task->process, false).usage;
		struct usage children = task->process->reaped_children.usage;
		struct tms times = {clock_ticks(own.user), clock_ticks(own.system),
				    clock_ticks(children.user), clock_ticks(children.system)};
		if (copy_to_user(task, to, &times, sizeof times))
			return -EFAULT;
	}
	return clock_ticks(clock_now());
}
