// Native asynchronous I/O.
#include <linux/aio_abi.h>

#include "sentry/task/wait.h"
#include "sentry/time/user_time.h"
#include "sentry/vfs/aio.h"
#include "syscalls/optional.h"

long sys_io_setup(struct task *task, const struct syscall_args *args)
{
	long id;
	if (copy_from_user(task, &id, arg_address(args, 1), sizeof(id)))
		return -EFAULT;
	id = id ? -EINVAL : aio_create(task, arg_uint(args, 0));
	if (id < 0)
		return id;
	int error = copy_to_user(task, arg_address(args, 1), &id, sizeof(id));
	if (error)
		aio_destroy(task, id);
	return error;
}

long sys_io_destroy(struct task *task, const struct syscall_args *args)
{
	return aio_destroy(task, arg_ulong(args, 0));
}

long sys_io_submit(struct task *task, const struct syscall_args *args)
{
	return aio_submit(task, arg_ulong(args, 0), arg_address(args, 2), arg_long(args, 1));
}

// Linux too can cancel no read, write or sync of a file.
long sys_io_cancel(struct task *task, const struct syscall_args *args)
{
	struct iocb request;
	return copy_from_user(task, &request, arg_address(args, 1), sizeof(request)) ? -EFAULT : -EINVAL;
}

static long collect(struct task *task, const struct syscall_args *args)
{
	struct aio_collection collection = {
		.id = arg_ulong(args, 0),
		.least = arg_long(args, 1),
		.most = arg_long(args, 2),
		.events = arg_address(args, 3),
	};
	int error = deadline_from_user_timeout(task, arg_address(args, 4), &collection.deadline);
	return error ? error : aio_collect(task, &collection);
}

long sys_io_getevents(struct task *task, const struct syscall_args *args)
{
	long result = collect(task, args);
	return result == -ERESTARTNOHAND ? -EINTR : result;
}

long sys_io_pgetevents(struct task *task, const struct syscall_args *args)
{
	int error = mask_signals_if_asked(task, arg_address(args, 5));
	return error ? error : collect(task, args);
}
