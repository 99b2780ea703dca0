// Naming another process by a descriptor, and looking at what it has.
#include <linux/kcmp.h>

#include "sentry/task/pidfd.h"
#include "sentry/task/trace.h"
#include "sentry/vfs/fd_table.h"
#include "syscalls/syscall.h"

long sys_pidfd_open(struct task *task, const struct syscall_args *args)
{
	pid_t pid = arg_int(args, 0);
	int flags = arg_int(args, 1);
	if (flags & ~O_NONBLOCK || pid <= 0)
		return -EINVAL;
	struct process *process = process_find(pid);
	if (!process)
		return task_find(pid) ? -EINVAL : -ESRCH;
	return pidfd_install(task, process, flags);
}

static struct file *peek_file(const struct task *task, int fd)
{
	return task->files ? fd_table_peek(task->files, fd) : NULL;
}

long sys_pidfd_getfd(struct task *task, const struct syscall_args *args)
{
	if (arg_uint(args, 2))
		return -EINVAL;
	const struct process *process = pidfd_process(peek_file(task, arg_int(args, 0)));
	if (!process)
		return -EBADF;
	const struct task *target = process_live_thread(process);
	if (!target)
		return -ESRCH;
	if (!task_may_inspect(task, target))
		return -EPERM;
	struct file *file = peek_file(target, arg_int(args, 1));
	return file ? fd_install(task, file, true) : -EBADF;
}

static const void *resource_of(const struct task *task, int type, int fd)
{
	switch (type) {
	case KCMP_FILE:
		return peek_file(task, fd);
	case KCMP_VM:
		return task->mm;
	case KCMP_FILES:
		return task->files;
	case KCMP_FS:
		return task->fs;
	case KCMP_SIGHAND:
		return task->process->signals.handlers;
	case KCMP_SYSVSEM:
		return task->ipc.undo;
	default:
		return NULL; // no task has an I/O context
	}
}

long sys_kcmp(struct task *task, const struct syscall_args *args)
{
	const struct task *first = task_find(arg_int(args, 0)), *second = task_find(arg_int(args, 1));
	int type = arg_int(args, 2);
	if (!first || !second)
		return -ESRCH;
	if (!task_may_inspect(task, first) || !task_may_inspect(task, second))
		return -EPERM;
	if (type < 0 || type > KCMP_SYSVSEM)
		return type == KCMP_EPOLL_TFD ? -EOPNOTSUPP : -EINVAL;

	const void *left = resource_of(first, type, arg_int(args, 3));
	const void *right = resource_of(second, type, arg_int(args, 4));
	if (type == KCMP_FILE && (!left || !right))
		return -EBADF;
	if (left == right)
		return 0;
	// The order is that of a hash, so that it says nothing of the Sentry's heap.
	return hash_u64((uintptr_t)left) < hash_u64((uintptr_t)right) ? 1 : 2;
}

long sys_ptrace(struct task *task, const struct syscall_args *args)
{
	return trace_request(task, arg_long(args, 0), arg_int(args, 1), arg_address(args, 2),
			     arg_address(args, 3));
}
