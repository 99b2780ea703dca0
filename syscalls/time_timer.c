// Interval timers, POSIX timers and timer descriptors.
#include <sys/timerfd.h>

#include "sentry/task/task.h"
#include "sentry/time/signal_timer.h"
#include "sentry/time/timerfd.h"
#include "sentry/time/user_time.h"
#include "syscalls/syscall.h"

long sys_alarm(struct task *task, const struct syscall_args *args)
{
	struct timer_setting setting = {arg_uint(args, 0) * SECOND, 0}, old;
	int error = interval_timer_exchange(task->process, ITIMER_REAL, &setting, &old);
	if (error)
		return error;
	// To the nearest second, but a pending alarm never reads as none.
	return old.value ? max_i64(nanos_add(old.value, SECOND / 2) / SECOND, 1) : 0;
}

static int itimerval_from_user(struct task *task, struct uaddr from, struct timer_setting *out)
{
	struct itimerval value;
	int error = copy_from_user(task, &value, from, sizeof(value));
	if (!error)
		error = timeval_to_nanos(value.it_value, &out->value);
	return error ? error : timeval_to_nanos(value.it_interval, &out->interval);
}

static int itimerval_to_user(struct task *task, struct uaddr to, struct timer_setting setting)
{
	nanos left = setting.value ? max_i64(setting.value, MICROSECOND) : 0;
	struct itimerval value = {nanos_to_timeval(setting.interval), nanos_to_timeval(left)};
	return copy_to_user(task, to, &value, sizeof(value));
}

long sys_getitimer(struct task *task, const struct syscall_args *args)
{
	struct timer_setting setting;
	int error = interval_timer_exchange(task->process, arg_int(args, 0), NULL, &setting);
	return error ? error : itimerval_to_user(task, arg_address(args, 1), setting);
}

long sys_setitimer(struct task *task, const struct syscall_args *args)
{
	struct uaddr from = arg_address(args, 1), to = arg_address(args, 2);
	struct timer_setting setting = {0}, old;
	int error = uaddr_is_null(from) ? 0 : itimerval_from_user(task, from, &setting);
	if (!error)
		error = interval_timer_exchange(task->process, arg_int(args, 0), &setting, &old);
	return error || uaddr_is_null(to) ? error : itimerval_to_user(task, to, old);
}

long sys_timer_create(struct task *task, const struct syscall_args *args)
{
	struct sigevent event;
	bool has_event = !uaddr_is_null(arg_address(args, 1));
	if (has_event && copy_from_user(task, &event, arg_address(args, 1), sizeof(event)))
		return -EFAULT;
	SCOPED_CLOCK struct clock clock = {0};
	int error = clock_find(task, arg_int(args, 0), &clock);
	if (error)
		return error;
	int id = posix_timer_create(task->process, &clock, has_event ? &event : NULL);
	if (id < 0)
		return id;
	error = copy_to_user(task, arg_address(args, 2), &id, sizeof(id));
	if (error)
		posix_timer_delete(task->process, id);
	return error;
}

long sys_timer_settime(struct task *task, const struct syscall_args *args)
{
	if (uaddr_is_null(arg_address(args, 2)))
		return -EINVAL;
	struct timer_setting setting, old;
	int error = timer_setting_from_user(task, arg_address(args, 2), &setting);
	if (!error)
		error = posix_timer_exchange(task->process, arg_int(args, 0), &setting,
					     arg_int(args, 1) & TIMER_ABSTIME, &old);
	return error || uaddr_is_null(arg_address(args, 3))
		       ? error
		       : timer_setting_to_user(task, arg_address(args, 3), old);
}

long sys_timer_gettime(struct task *task, const struct syscall_args *args)
{
	struct timer_setting setting;
	int error = posix_timer_exchange(task->process, arg_int(args, 0), NULL, false, &setting);
	return error ? error : timer_setting_to_user(task, arg_address(args, 1), setting);
}

long sys_timer_getoverrun(struct task *task, const struct syscall_args *args)
{
	return posix_timer_overrun(task->process, arg_int(args, 0));
}

long sys_timer_delete(struct task *task, const struct syscall_args *args)
{
	return posix_timer_delete(task->process, arg_int(args, 0));
}

long sys_timerfd_create(struct task *task, const struct syscall_args *args)
{
	int flags = arg_int(args, 1);
	if (flags & ~(TFD_NONBLOCK | TFD_CLOEXEC))
		return -EINVAL;
	SCOPED_FILE struct file *file = NULL;
	int error = timerfd_open(arg_int(args, 0), flags & TFD_NONBLOCK, &file);
	return error ? error : fd_install(task, file, flags & TFD_CLOEXEC);
}

long sys_timerfd_settime(struct task *task, const struct syscall_args *args)
{
	int flags = arg_int(args, 1);
	struct timer_setting setting, old;
	int error = timer_setting_from_user(task, arg_address(args, 2), &setting);
	if (error)
		return error;
	if (flags & ~(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET))
		return -EINVAL;
	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	if (!file)
		return -EBADF;
	error = timerfd_exchange(file, &setting, flags & TFD_TIMER_ABSTIME, &old);
	return error || uaddr_is_null(arg_address(args, 3))
		       ? error
		       : timer_setting_to_user(task, arg_address(args, 3), old);
}

long sys_timerfd_gettime(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	if (!file)
		return -EBADF;
	struct timer_setting setting;
	int error = timerfd_exchange(file, NULL, false, &setting);
	return error ? error : timer_setting_to_user(task, arg_address(args, 1), setting);
}
