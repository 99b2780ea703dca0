#include "sentry/time/user_time.h"

#include <errno.h>

int timespec_to_nanos(struct timespec time, nanos *out)
{
	if (time.tv_sec < 0 || time.tv_nsec < 0 || time.tv_nsec >= SECOND)
		return -EINVAL;
	*out = nanos_from_timespec(time);
	return 0;
}

int timeval_to_nanos(struct timeval time, nanos *out)
{
	if (time.tv_usec < 0 || time.tv_usec >= SECOND / MICROSECOND)
		return -EINVAL;
	return timespec_to_nanos((struct timespec){time.tv_sec, time.tv_usec * MICROSECOND}, out);
}

struct timeval nanos_to_timeval(nanos time)
{
	struct timespec exact = nanos_to_timespec(time);
	return (struct timeval){exact.tv_sec, exact.tv_nsec / MICROSECOND};
}

int timespec_from_user(struct task *task, struct uaddr from, nanos *out)
{
	struct timespec time;
	int error = copy_from_user(task, &time, from, sizeof(time));
	return error ? error : timespec_to_nanos(time, out);
}

int timespec_to_user(struct task *task, struct uaddr to, nanos time)
{
	struct timespec value = nanos_to_timespec(time);
	return copy_to_user(task, to, &value, sizeof(value));
}

int timeval_from_user(struct task *task, struct uaddr from, nanos *out)
{
	struct timeval time;
	int error = copy_from_user(task, &time, from, sizeof(time));
	return error ? error : timeval_to_nanos(time, out);
}

int timeval_to_user(struct task *task, struct uaddr to, nanos time)
{
	struct timeval value = nanos_to_timeval(time);
	return copy_to_user(task, to, &value, sizeof(value));
}

static int timespec_or_never(struct task *task, struct uaddr from, nanos *out)
{
	*out = NEVER;
	return uaddr_is_null(from) ? 0 : timespec_from_user(task, from, out);
}

int deadline_from_user_timeout(struct task *task, struct uaddr from, nanos *deadline)
{
	nanos timeout;
	int error = timespec_or_never(task, from, &timeout);
	if (!error)
		*deadline = timeout == NEVER ? NEVER : deadline_after(timeout);
	return error;
}

int deadline_from_user_moment(struct task *task, struct uaddr from, clockid_t clock, nanos *deadline)
{
	nanos moment;
	int error = timespec_or_never(task, from, &moment);
	if (!error)
		*deadline = deadline_from_moment(clock, moment);
	return error;
}

nanos deadline_from_moment(clockid_t clock, nanos moment)
{
	if (clock == CLOCK_MONOTONIC || moment == NEVER)
		return moment;
	// The other clock is read first, so that the deadline errs on the late side.
	nanos duration = moment - clock_read(clock);
	return deadline_after(duration);
}

nanos deadline_left(nanos deadline)
{
	return deadline == NEVER ? NEVER : max_i64(nanos_add(deadline, -clock_now()), 0);
}
