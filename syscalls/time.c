// Reading clocks and sleeping. The clocks are the host's, so every call that would set one is refused.
#include <string.h>
#include <sys/timex.h>

#include "sentry/time/clock.h"
#include "sentry/time/sleep.h"
#include "sentry/time/user_time.h"
#include "syscalls/syscall.h"

long sys_time(struct task *task, const struct syscall_args *args)
{
	// The vDSO's time() reads the coarse clock too.
	time_t now = clock_read(CLOCK_REALTIME_COARSE) / SECOND;
	struct uaddr to = arg_address(args, 0);
	if (!uaddr_is_null(to) && copy_to_user(task, to, &now, sizeof(now)))
		return -EFAULT;
	return now;
}

long sys_gettimeofday(struct task *task, const struct syscall_args *args)
{
	struct uaddr time = arg_address(args, 0), zone = arg_address(args, 1);
	if (!uaddr_is_null(time) && timeval_to_user(task, time, clock_read(CLOCK_REALTIME)))
		return -EFAULT;
	struct timezone utc = {0};
	return uaddr_is_null(zone) ? 0 : copy_to_user(task, zone, &utc, sizeof(utc));
}

long sys_settimeofday(struct task *task, const struct syscall_args *args)
{
	struct uaddr from = arg_address(args, 0);
	nanos time;
	int error = uaddr_is_null(from) ? 0 : timeval_from_user(task, from, &time);
	return error ? error : -EPERM;
}

long sys_clock_gettime(struct task *task, const struct syscall_args *args)
{
	SCOPED_CLOCK struct clock clock = {0};
	int error = clock_find(task, arg_int(args, 0), &clock);
	return error ? error : timespec_to_user(task, arg_address(args, 1), clock_sample(&clock));
}

long sys_clock_getres(struct task *task, const struct syscall_args *args)
{
	SCOPED_CLOCK struct clock clock = {0};
	int error = clock_find(task, arg_int(args, 0), &clock);
	if (error || uaddr_is_null(arg_address(args, 1)))
		return error;
	return timespec_to_user(task, arg_address(args, 1), clock_resolution(&clock));
}

long sys_clock_settime(struct task *task, const struct syscall_args *args)
{
	clockid_t id = arg_int(args, 0);
	SCOPED_CLOCK struct clock clock = {0};
	if (clock_find(task, id, &clock) || id > CLOCK_REALTIME)
		return -EINVAL;
	nanos time;
	int error = timespec_from_user(task, arg_address(args, 1), &time);
	return error ? error : -EPERM;
}

// Reports a clock that no time daemon steers, with the kernel's defaults.
static long adjust_clock(struct task *task, clockid_t id, struct uaddr address)
{
	struct timex request;
	if (copy_from_user(task, &request, address, sizeof(request)))
		return -EFAULT;
	SCOPED_CLOCK struct clock clock = {0};
	if (clock_find(task, id, &clock))
		return -EINVAL;
	if (id != CLOCK_REALTIME)
		return -EOPNOTSUPP;
	if (request.modes && request.modes != ADJ_OFFSET_SS_READ)
		return -EPERM;

	struct timex state;
	memset(&state, 0, sizeof(state));
	state.modes = request.modes;
	state.status = STA_UNSYNC;
	state.maxerror = state.esterror = 16 * SECOND / MICROSECOND;
	state.constant = 2;
	state.precision = 1;
	state.tolerance = 500 << 16;
	state.tick = 10 * MILLISECOND / MICROSECOND;
	state.time = nanos_to_timeval(clock_read(CLOCK_REALTIME));
	return copy_to_user(task, address, &state, sizeof(state)) ? -EFAULT : TIME_ERROR;
}

long sys_adjtimex(struct task *task, const struct syscall_args *args)
{
	return adjust_clock(task, CLOCK_REALTIME, arg_address(args, 0));
}

long sys_clock_adjtime(struct task *task, const struct syscall_args *args)
{
	return adjust_clock(task, arg_int(args, 0), arg_address(args, 1));
}

long sys_nanosleep(struct task *task, const struct syscall_args *args)
{
	nanos duration;
	int error = timespec_from_user(task, arg_address(args, 0), &duration);
	return error ? error : sleep_for(task, CLOCK_MONOTONIC, duration, arg_address(args, 1));
}

long sys_clock_nanosleep(struct task *task, const struct syscall_args *args)
{
	nanos time;
	int error = timespec_from_user(task, arg_address(args, 2), &time);
	if (error)
		return error;
	if (arg_int(args, 1) & TIMER_ABSTIME)
		return sleep_until(task, arg_int(args, 0), time);
	return sleep_for(task, arg_int(args, 0), time, arg_address(args, 3));
}
