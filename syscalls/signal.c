// Sending, handling and waiting for signals.
#include <limits.h>
#include <string.h>

#include "sentry/fs/proc/proc.h"
#include "sentry/task/cpu.h"
#include "sentry/task/kill.h"
#include "sentry/task/pidfd.h"
#include "sentry/task/session.h"
#include "sentry/task/signal_action.h"
#include "sentry/task/signal_frame.h"
#include "sentry/task/signal_routing.h"
#include "sentry/task/signalfd.h"
#include "sentry/time/user_time.h"
#include "sentry/vfs/file.h"
#include "syscalls/optional.h"

// Linux keeps this much of a siginfo; the rest is padding.
#define SIGINFO_USED_SIZE 48

// ---- Sending

long sys_kill(struct task *task, const struct syscall_args *args)
{
	pid_t pid = arg_int(args, 0);
	siginfo_t info = signal_from_task(task, arg_int(args, 1), SI_USER);
	if (pid > 0)
		return kill_process(task, task_find(pid), &info);
	if (pid == -1)
		return kill_all(task, &info);
	if (pid == INT_MIN)
		return -ESRCH;
	return kill_group(task, pid ? process_group_find(-pid) : task->process->group, &info);
}

long sys_tkill(struct task *task, const struct syscall_args *args)
{
	pid_t tid = arg_int(args, 0);
	siginfo_t info = signal_from_task(task, arg_int(args, 1), SI_TKILL);
	return tid <= 0 ? -EINVAL : kill_thread(task, task_find(tid), &info);
}

static int kill_thread_of(struct task *task, pid_t pid, pid_t tid, const siginfo_t *info)
{
	if (pid <= 0 || tid <= 0)
		return -EINVAL;
	struct task *target = task_find(tid);
	return kill_thread(task, target && target->process->pid == pid ? target : NULL, info);
}

long sys_tgkill(struct task *task, const struct syscall_args *args)
{
	siginfo_t info = signal_from_task(task, arg_int(args, 2), SI_TKILL);
	return kill_thread_of(task, arg_int(args, 0), arg_int(args, 1), &info);
}

// A task may pose as the kernel or as kill only towards itself.
static int siginfo_from_user(struct task *task, siginfo_t *info, struct uaddr from, pid_t recipient)
{
	memset(info, 0, sizeof *info);
	if (copy_from_user(task, info, from, SIGINFO_USED_SIZE))
		return -EFAULT;
	return (info->si_code >= 0 || info->si_code == SI_TKILL) && recipient != task->tid ? -EPERM : 0;
}

long sys_rt_sigqueueinfo(struct task *task, const struct syscall_args *args)
{
	pid_t pid = arg_int(args, 0);
	siginfo_t info;
	int error = siginfo_from_user(task, &info, arg_address(args, 2), pid);
	info.si_signo = arg_int(args, 1);
	return error ? error : kill_process(task, task_find(pid), &info);
}

long sys_rt_tgsigqueueinfo(struct task *task, const struct syscall_args *args)
{
	pid_t tid = arg_int(args, 1);
	siginfo_t info;
	int error = siginfo_from_user(task, &info, arg_address(args, 3), tid);
	info.si_signo = arg_int(args, 2);
	return error ? error : kill_thread_of(task, arg_int(args, 0), tid, &info);
}

long sys_pidfd_send_signal(struct task *task, const struct syscall_args *args)
{
	if (arg_uint(args, 3))
		return -EINVAL;
	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	// An open folder of /proc will do too.
	pid_t folder_pid = file ? proc_folder_pid(file) : 0;
	struct process *process = folder_pid ? process_find(folder_pid) : pidfd_process(file);
	if (!process)
		return folder_pid ? -ESRCH : -EBADF;

	int signal = arg_int(args, 1);
	struct uaddr from = arg_address(args, 2);
	siginfo_t info = signal_from_task(task, signal, SI_USER);
	int error = uaddr_is_null(from) ? 0 : siginfo_from_user(task, &info, from, process->pid);
	if (error != -EFAULT && info.si_signo != signal)
		return -EINVAL;
	return error ? error : kill_process(task, process->reaped ? NULL : process->leader, &info);
}

// ---- Handling

long sys_rt_sigaction(struct task *task, const struct syscall_args *args)
{
	int signal = arg_int(args, 0);
	struct uaddr from = arg_address(args, 1);
	struct signal_action wanted;
	if (arg_ulong(args, 3) != sizeof(signal_set))
		return -EINVAL;
	if (!uaddr_is_null(from) && copy_from_user(task, &wanted, from, sizeof wanted))
		return -EFAULT;
	if (!signal_is_valid(signal))
		return -EINVAL;

	struct signal_action old = *signal_action_of(task->process, signal);
	int error = uaddr_is_null(from) ? 0 : signal_set_action(task->process, signal, wanted);
	return error ? error : copy_to_user_if_asked(task, arg_address(args, 2), &old, sizeof old);
}

long sys_rt_sigprocmask(struct task *task, const struct syscall_args *args)
{
	int how = arg_int(args, 0);
	struct uaddr from = arg_address(args, 1);
	signal_set set, old = task->signals.blocked;
	if (arg_ulong(args, 3) != sizeof set)
		return -EINVAL;
	if (!uaddr_is_null(from)) {
		if (copy_from_user(task, &set, from, sizeof set))
			return -EFAULT;
		if (how == SIG_BLOCK)
			set = old | set;
		else if (how == SIG_UNBLOCK)
			set = old & ~set;
		else if (how != SIG_SETMASK)
			return -EINVAL;
		signal_set_mask(task, set);
	}
	return copy_to_user_if_asked(task, arg_address(args, 2), &old, sizeof old);
}

long sys_rt_sigpending(struct task *task, const struct syscall_args *args)
{
	signal_set pending = signals_waiting(task) & task->signals.blocked;
	size_t size = arg_ulong(args, 1);
	return size > sizeof pending ? -EINVAL : copy_to_user(task, arg_address(args, 0), &pending, size);
}

long sys_sigaltstack(struct task *task, const struct syscall_args *args)
{
	struct signal_stack wanted, *stack = &task->signals.stack;
	struct uaddr from = arg_address(args, 0);
	if (!uaddr_is_null(from) && copy_from_user(task, &wanted, from, sizeof wanted))
		return -EFAULT;

	uint64_t pointer = stack->size ? cpu_stack_pointer(context_registers(task->context)) : 0;
	struct signal_stack old = signal_stack_describe(stack, pointer);
	int error = uaddr_is_null(from) ? 0 : signal_stack_set(stack, wanted, pointer);
	return error ? error : copy_to_user_if_asked(task, arg_address(args, 1), &old, sizeof old);
}

long sys_rt_sigreturn(struct task *task, const struct syscall_args *args)
{
	if (signal_frame_pop(task) == 0)
		return cpu_syscall_result(context_registers(task->context));
	siginfo_t fault = signal_from_kernel(SIGSEGV);
	signal_force(task, &fault);
	return 0;
}

long sys_restart_syscall(struct task *task, const struct syscall_args *args)
{
	return task->restart.resume ? task->restart.resume(task) : -EINTR;
}

// ---- Waiting

long sys_pause(struct task *task, const struct syscall_args *args)
{
	while (task_block(task, NEVER) == 0)
		continue;
	return -ERESTARTNOHAND;
}

long sys_rt_sigsuspend(struct task *task, const struct syscall_args *args)
{
	struct uaddr mask = arg_address(args, 0);
	int error = uaddr_is_null(mask) ? -EFAULT : signal_mask_during_call(task, mask, arg_ulong(args, 1));
	return error ? error : sys_pause(task, args);
}

long sys_rt_sigtimedwait(struct task *task, const struct syscall_args *args)
{
	signal_set wanted;
	nanos deadline;
	int error = signal_set_from_user(task, &wanted, arg_address(args, 0), arg_ulong(args, 3));
	if (error || (error = deadline_from_user_timeout(task, arg_address(args, 2), &deadline)))
		return error;
	siginfo_t info;
	int signal = signal_await(task, wanted, &info, deadline);
	return signal > 0 && copy_to_user_if_asked(task, arg_address(args, 1), &info, sizeof info) ? -EFAULT
												   : signal;
}

static int set_signalfd(struct task *task, const struct syscall_args *args, int flags)
{
	signal_set mask;
	int error = signal_set_from_user(task, &mask, arg_address(args, 1), arg_ulong(args, 2));
	return error ? error : signalfd_set(task, arg_int(args, 0), mask, flags);
}

long sys_signalfd(struct task *task, const struct syscall_args *args)
{
	return set_signalfd(task, args, 0);
}

long sys_signalfd4(struct task *task, const struct syscall_args *args)
{
	return set_signalfd(task, args, arg_int(args, 3));
}
