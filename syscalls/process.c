// Making, ending and waiting for tasks, and their ids.
#include <limits.h>

#include "base/pidfd.h"
#include "sentry/task/clone.h"
#include "sentry/task/exit.h"
#include "sentry/task/lookup.h"
#include "sentry/task/pidfd.h"
#include "sentry/task/reap.h"
#include "sentry/task/session.h"
#include "sentry/task/usage.h"
#include "sentry/vfs/file.h"
#include "syscalls/optional.h"

#define WAIT_THREAD_OPTIONS (__WNOTHREAD | __WCLONE | __WALL)

long sys_fork(struct task *task, const struct syscall_args *args)
{
	return task_clone(task, &(struct clone_request){.exit_signal = SIGCHLD});
}

long sys_vfork(struct task *task, const struct syscall_args *args)
{
	return task_clone(task,
			  &(struct clone_request){.flags = CLONE_VM | CLONE_VFORK, .exit_signal = SIGCHLD});
}

long sys_clone(struct task *task, const struct syscall_args *args)
{
	unsigned flags = arg_uint(args, 0);
	// The pidfd and the parent's copy of the id share one argument.
	if (flags & CLONE_PIDFD && flags & CLONE_PARENT_SETTID)
		return -EINVAL;
	struct clone_request request = {
		.flags = flags & ~CSIGNAL,
		.exit_signal = (int)(flags & CSIGNAL),
		.stack = arg_ulong(args, 1),
		.parent_tid = arg_address(args, 2),
		.pidfd = arg_address(args, 2),
		.child_tid = arg_address(args, 3),
		.thread_pointer = arg_ulong(args, 4),
	};
	return task_clone(task, &request);
}

static bool clone_args_are_valid(const struct clone_args *given)
{
	const uint64_t known =
		(UINT32_MAX & ~(CSIGNAL | CLONE_DETACHED)) | CLONE_NEWTIME | CLONE_CLEAR_SIGHAND;
	if (given->flags & ~known || given->exit_signal > SIGNAL_LAST || given->set_tid ||
	    given->set_tid_size)
		return false;
	if (given->flags & (CLONE_THREAD | CLONE_PARENT) && given->exit_signal)
		return false;
	return !given->stack == !given->stack_size && given->stack <= GUEST_ADDRESS_END &&
	       given->stack_size <= GUEST_ADDRESS_END - given->stack;
}

long sys_clone3(struct task *task, const struct syscall_args *args)
{
	struct clone_args given;
	size_t size = arg_ulong(args, 1);
	if (size < CLONE_ARGS_SIZE_VER0)
		return -EINVAL;
	int error = copy_extensible_from_user(task, &given, sizeof given, arg_address(args, 0), size);
	if (error)
		return error;
	if (!clone_args_are_valid(&given))
		return -EINVAL;
	struct clone_request request = {
		.flags = given.flags,
		.exit_signal = (int)given.exit_signal,
		.stack = given.stack + given.stack_size,
		.parent_tid = uaddr_of(given.parent_tid),
		.pidfd = uaddr_of(given.pidfd),
		.child_tid = uaddr_of(given.child_tid),
		.thread_pointer = given.tls,
	};
	return task_clone(task, &request);
}

long sys_unshare(struct task *task, const struct syscall_args *args)
{
	return task_unshare(task, arg_ulong(args, 0));
}

long sys_set_tid_address(struct task *task, const struct syscall_args *args)
{
	task->clear_child_tid = arg_address(args, 0);
	return task->tid;
}

long sys_exit(struct task *task, const struct syscall_args *args)
{
	task_leave(task, W_EXITCODE(arg_int(args, 0) & 0xff, 0));
	return 0;
}

long sys_exit_group(struct task *task, const struct syscall_args *args)
{
	process_end(task->process, W_EXITCODE(arg_int(args, 0) & 0xff, 0));
	return 0;
}

static int usage_to_user(struct task *task, struct uaddr to, const struct accounting *used)
{
	struct rusage usage = accounting_to_rusage(used);
	return copy_to_user_if_asked(task, to, &usage, sizeof usage);
}

long sys_wait4(struct task *task, const struct syscall_args *args)
{
	pid_t pid = arg_int(args, 0);
	unsigned options = arg_uint(args, 2);
	if (options & ~(WNOHANG | WUNTRACED | WCONTINUED | WAIT_THREAD_OPTIONS))
		return -EINVAL;
	if (pid == INT_MIN)
		return -ESRCH;

	struct wait_request request = {WAIT_FOR_PROCESS, pid, options | WEXITED};
	if (pid <= 0) {
		request.scope = pid == -1 ? WAIT_FOR_ANY : WAIT_FOR_GROUP;
		request.id = pid ? -pid : task->process->group->id;
	}
	struct wait_report report;
	long found = task_wait(task, &request, &report);
	if (found > 0 &&
	    (copy_to_user_if_asked(task, arg_address(args, 1), &report.status, sizeof report.status) ||
	     usage_to_user(task, arg_address(args, 3), &report.used)))
		return -EFAULT;
	return found;
}

static long wait_for_pidfd(struct task *task, int fd, unsigned options, struct wait_report *report)
{
	SCOPED_FILE struct file *file = fd_get(task, fd);
	const struct process *process = pidfd_process(file);
	if (!process)
		return -EBADF;
	if (process->reaped)
		return -ECHILD;
	struct wait_request request = {WAIT_FOR_PROCESS, process->pid, options};
	if (file_is_nonblocking(file))
		request.options |= WNOHANG;
	long found = task_wait(task, &request, report);
	return found == 0 && !(options & WNOHANG) ? -EAGAIN : found;
}

static long wait_by_type(struct task *task, int type, int id, unsigned options, struct wait_report *report)
{
	if (type == P_ALL)
		return task_wait(task, &(struct wait_request){WAIT_FOR_ANY, 0, options}, report);
	if (type == P_PID && id > 0)
		return task_wait(task, &(struct wait_request){WAIT_FOR_PROCESS, id, options}, report);
	if (type == P_PGID && id >= 0) {
		struct wait_request request = {WAIT_FOR_GROUP, id ? id : task->process->group->id, options};
		return task_wait(task, &request, report);
	}
	return type == P_PIDFD && id >= 0 ? wait_for_pidfd(task, id, options, report) : -EINVAL;
}

long sys_waitid(struct task *task, const struct syscall_args *args)
{
	const unsigned events = WEXITED | WSTOPPED | WCONTINUED;
	unsigned options = arg_uint(args, 3);
	if (options & ~(events | WNOHANG | WNOWAIT | WAIT_THREAD_OPTIONS) || !(options & events))
		return -EINVAL;

	struct wait_report report = {0};
	long found = wait_by_type(task, arg_int(args, 0), arg_int(args, 1), options, &report);
	if (found < 0)
		return found;
	if (found > 0 && usage_to_user(task, arg_address(args, 4), &report.used))
		return -EFAULT;
	return copy_to_user_if_asked(task, arg_address(args, 2), &report.info,
				     offsetof(siginfo_t, si_status) + sizeof report.info.si_status);
}

long sys_getpid(struct task *task, const struct syscall_args *args)
{
	return task->process->pid;
}

long sys_gettid(struct task *task, const struct syscall_args *args)
{
	return task->tid;
}

long sys_getppid(struct task *task, const struct syscall_args *args)
{
	return process_parent_pid(task->process);
}

long sys_setpgid(struct task *task, const struct syscall_args *args)
{
	return process_set_group(task->process, arg_int(args, 0), arg_int(args, 1));
}

long sys_getpgid(struct task *task, const struct syscall_args *args)
{
	const struct task *target = task_find_or_self(task, arg_int(args, 0));
	return target ? target->process->group->id : -ESRCH;
}

long sys_getpgrp(struct task *task, const struct syscall_args *args)
{
	return task->process->group->id;
}

long sys_setsid(struct task *task, const struct syscall_args *args)
{
	int error = process_start_session(task->process);
	return error ? error : task->process->pid;
}

long sys_getsid(struct task *task, const struct syscall_args *args)
{
	const struct task *target = task_find_or_self(task, arg_int(args, 0));
	return target ? process_session(target->process)->id : -ESRCH;
}
