// epoll and eventfd.
#include <sys/eventfd.h>

#include "platform/x86_64.h"
#include "sentry/fs/event/epoll.h"
#include "sentry/fs/event/eventfd.h"
#include "sentry/task/signal.h"
#include "sentry/time/user_time.h"
#include "syscalls/syscall.h"

static long create_epoll(struct task *task, int flags)
{
	if (flags & ~EPOLL_CLOEXEC)
		return -EINVAL;
	SCOPED_FILE struct file *file = NULL;
	int error = epoll_open(&file);
	return error ? error : fd_install(task, file, flags & EPOLL_CLOEXEC);
}

long sys_epoll_create(struct task *task, const struct syscall_args *args)
{
	return arg_int(args, 0) <= 0 ? -EINVAL : create_epoll(task, 0);
}

long sys_epoll_create1(struct task *task, const struct syscall_args *args)
{
	return create_epoll(task, arg_int(args, 0));
}

long sys_epoll_ctl(struct task *task, const struct syscall_args *args)
{
	int operation = arg_int(args, 1);
	struct epoll_event event = {0};
	if (operation != EPOLL_CTL_DEL && copy_from_user(task, &event, arg_address(args, 3), sizeof(event)))
		return -EFAULT;

	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	SCOPED_FILE struct file *target = fd_get(task, arg_int(args, 2));
	if (!file || !target)
		return -EBADF;
	return epoll_control(file, task, operation, arg_int(args, 2), target, &event);
}

static long wait_for_events(struct task *task, const struct syscall_args *args, nanos deadline)
{
	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	if (!file)
		return -EBADF;
	int capacity = arg_int(args, 2);
	if (capacity <= 0 || (size_t)capacity > INT_MAX / sizeof(struct epoll_event))
		return -EINVAL;
	if (arg_ulong(args, 1) > GUEST_ADDRESS_END - capacity * sizeof(struct epoll_event))
		return -EFAULT;
	return epoll_collect(file, task, arg_address(args, 1), capacity, deadline);
}

long sys_epoll_wait(struct task *task, const struct syscall_args *args)
{
	int milliseconds = arg_int(args, 3);
	return wait_for_events(task, args,
			       milliseconds < 0 ? NEVER : deadline_after(milliseconds * MILLISECOND));
}

long sys_epoll_pwait(struct task *task, const struct syscall_args *args)
{
	int error = signal_mask_during_call(task, arg_address(args, 4), arg_ulong(args, 5));
	return error ? error : sys_epoll_wait(task, args);
}

long sys_epoll_pwait2(struct task *task, const struct syscall_args *args)
{
	nanos deadline;
	int error = deadline_from_user_timeout(task, arg_address(args, 3), &deadline);
	if (!error)
		error = signal_mask_during_call(task, arg_address(args, 4), arg_ulong(args, 5));
	return error ? error : wait_for_events(task, args, deadline);
}

static long create_eventfd(struct task *task, uint32_t count, int flags)
{
	if (flags & ~(EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE))
		return -EINVAL;
	SCOPED_FILE struct file *file = NULL;
	int error = eventfd_open(count, flags, &file);
	return error ? error : fd_install(task, file, flags & EFD_CLOEXEC);
}

long sys_eventfd(struct task *task, const struct syscall_args *args)
{
	return create_eventfd(task, arg_uint(args, 0), 0);
}

long sys_eventfd2(struct task *task, const struct syscall_args *args)
{
	return create_eventfd(task, arg_uint(args, 0), arg_int(args, 1));
}
