#include "sentry/time/sleep.h"

#include <errno.h>

#include "sentry/task/task.h"
#include "sentry/time/timer.h"
#include "sentry/time/user_time.h"

struct sleeper {
	struct timer timer;
	struct task *task;
};

static void wake_sleeper(struct timer *timer)
{
	task_wake(container_of(timer, struct sleeper, timer)->task);
}

// False if a signal came first.
static bool reach(struct task *task, const struct clock *clock, nanos moment)
{
	nanos now = clock_sample(clock);
	if (now >= moment)
		return true;
	struct sleeper sleeper = {{.clock = clock_copy(clock), .fire = wake_sleeper}, task};
	timer_set(&sleeper.timer, (struct timer_setting){moment, 0}, true, now);
	while (!sleeper.timer.fired && task_block(task, NEVER) == 0)
		continue;
	timer_destroy(&sleeper.timer);
	return sleeper.timer.fired;
}

static int find_sleep_clock(struct task *task, clockid_t id, struct clock *clock)
{
	int error = clock_find(task, id, clock);
	if (error)
		return error;
	if (!clock_has_timers(clock) || id == CLOCK_THREAD_CPUTIME_ID)
		return -EOPNOTSUPP;
	// A thread's own CPU clock would stand still for as long as it slept.
	return clock->task == task ? -EINVAL : 0;
}

long sleep_until(struct task *task, clockid_t id, nanos moment)
{
	SCOPED_CLOCK struct clock clock = {0};
	int error = find_sleep_clock(task, id, &clock);
	if (error)
		return error;
	return reach(task, &clock, moment) ? 0 : -ERESTARTNOHAND;
}

static long resume_sleep(struct task *task);

static long sleep_restartably(struct task *task, clockid_t id, const struct clock *clock, nanos moment,
			      struct uaddr remainder)
{
	if (reach(task, clock, moment))
		return 0;
	nanos left = moment - clock_sample(clock);
	if (left <= 0)
		return 0;
	if (!uaddr_is_null(remainder) && timespec_to_user(task, remainder, left))
		return -EFAULT;
	task->restart = (struct restart_block){resume_sleep, moment, {id, remainder.value}};
	return -ERESTART_RESTARTBLOCK;
}

static long resume_sleep(struct task *task)
{
	clockid_t id = (clockid_t)task->restart.values[0];
	SCOPED_CLOCK struct clock clock = {0};
	int error = find_sleep_clock(task, id, &clock);
	if (error)
		return error;
	return sleep_restartably(task, id, &clock, task->restart.deadline, uaddr_of(task->restart.values[1]));
}

long sleep_for(struct task *task, clockid_t id, nanos duration, struct uaddr remainder)
{
	// A step of the wall clock does not change a duration.
	if (id == CLOCK_REALTIME)
		id = CLOCK_MONOTONIC;
	SCOPED_CLOCK struct clock clock = {0};
	int error = find_sleep_clock(task, id, &clock);
	if (error)
		return error;
	return sleep_restartably(task, id, &clock, nanos_add(clock_sample(&clock), duration), remainder);
}
