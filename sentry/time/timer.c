#include "sentry/time/timer.h"

#include "base/alloc.h"
#include "sentry/task/machine.h"
#include "sentry/time/user_time.h"

// The host cannot tell us when a CPU clock reaches a value, so we look at the earliest time that it could.
#define CPU_MIN_DELAY MILLISECOND
#define CPU_MAX_IDLE_DELAY (64 * MILLISECOND)

// Each takes a fiber. Other timers wait their turn.
#define MAX_PROBES 64

static size_t probe_count;

// One look at a CPU clock. That sleeps, so it has a fiber, which may outlive the timer.
struct cpu_probe {
	struct timer *timer; // NULL once the answer is not wanted
	struct clock clock;
};

static void stop_waiting(struct timer *timer)
{
	alarm_cancel(&timer->alarm);
	if (timer->probe)
		timer->probe->timer = NULL;
	timer->probe = NULL;
}

// The host clock that a timer's `expiry` is on.
static clockid_t host_clock(const struct timer *timer)
{
	return timer->steady ? CLOCK_MONOTONIC : timer->clock.host;
}

static void wait_for_expiry(struct timer *timer, nanos pause)
{
	nanos delay = timer->expiry - timer->last_sample;
	if (timer->clock.process)
		delay /= machine()->cpu_count;
	if (clock_is_cpu(&timer->clock))
		delay = max_i64(delay, max_i64(CPU_MIN_DELAY, timer->idle_delay));
	else if (!pause) {
		alarm_set(&timer->alarm, deadline_from_moment(host_clock(timer), timer->expiry));
		return;
	}
	alarm_set(&timer->alarm, deadline_after(max_i64(delay, pause)));
}

static void check_expiry(struct timer *timer, nanos now)
{
	timer->last_sample = now;
	if (now >= timer->expiry) {
		timer->fired = true;
		timer->fire(timer);
	} else if (!clock_has_ended(&timer->clock)) {
		wait_for_expiry(timer, 0);
	}
}

static void probe_cpu_clock(void *argument)
{
	SCOPED_MEM struct cpu_probe *probe = argument;
	nanos now = clock_sample(&probe->clock);
	clock_release(&probe->clock);
	probe_count--;
	struct timer *timer = probe->timer;
	if (!timer)
		return;
	timer->probe = NULL;
	bool idle = now - timer->last_sample < CPU_MIN_DELAY / 10;
	timer->idle_delay = idle ? min_i64(2 * timer->idle_delay + CPU_MIN_DELAY, CPU_MAX_IDLE_DELAY) : 0;
	check_expiry(timer, now);
}

static void ring(struct alarm *alarm)
{
	struct timer *timer = container_of(alarm, struct timer, alarm);
	if (!clock_is_cpu(&timer->clock)) {
		check_expiry(timer, clock_read(host_clock(timer)));
		return;
	}
	SCOPED_MEM struct cpu_probe *probe = probe_count < MAX_PROBES ? mem_alloc(sizeof(*probe)) : NULL;
	if (!probe || !fiber_start(probe_cpu_clock, probe)) {
		alarm_set(alarm, deadline_after(CPU_MAX_IDLE_DELAY));
		return;
	}
	*probe = (struct cpu_probe){timer, clock_copy(&timer->clock)};
	timer->probe = TAKE(probe);
	probe_count++;
}

void timer_set(struct timer *timer, struct timer_setting setting, bool absolute, nanos now)
{
	stop_waiting(timer);
	timer->steady = !absolute && !clock_is_cpu(&timer->clock) && timer->clock.host == CLOCK_REALTIME;
	timer->last_sample = timer->steady ? clock_now() : now;
	timer->fired = false;
	timer->idle_delay = 0;
	timer->interval = setting.interval;
	timer->expiry =
		absolute || !setting.value ? setting.value : nanos_add(timer->last_sample, setting.value);
	timer->alarm.ring = ring;
	if (!timer->expiry || !timer->fire)
		return;
	if (clock_is_cpu(&timer->clock))
		alarm_set(&timer->alarm, clock_now());
	else
		wait_for_expiry(timer, 0);
}

struct timer_setting timer_get(const struct timer *timer, nanos now)
{
	struct timer_setting setting = {0, timer->interval};
	if (!timer->expiry)
		return setting;
	nanos left = timer->expiry - (timer->steady ? clock_now() : now);
	if (left > 0)
		setting.value = left;
	else if (timer->interval)
		setting.value = timer->interval - -left % timer->interval;
	else if (timer->fire && !timer->fired)
		setting.value = 1; // about to fire, which is not yet disarmed
	return setting;
}

uint64_t timer_forward(struct timer *timer, nanos pause)
{
	if (!clock_is_cpu(&timer->clock))
		timer->last_sample = clock_read(host_clock(timer));
	if (!timer->expiry || (!timer->fired && timer->last_sample < timer->expiry))
		return 0;

	stop_waiting(timer);
	timer->fired = false;
	if (!timer->interval) {
		timer->expiry = 0;
		return 1;
	}
	nanos late = max_i64(timer->last_sample - timer->expiry, 0);
	timer->expiry = nanos_add(timer->expiry + late - late % timer->interval, timer->interval);
	wait_for_expiry(timer, pause);
	return late / timer->interval + 1;
}

void timer_destroy(struct timer *timer)
{
	stop_waiting(timer);
	clock_release(&timer->clock);
}

int timer_setting_from_user(struct task *task, struct uaddr from, struct timer_setting *out)
{
	struct itimerspec value;
	int error = copy_from_user(task, &value, from, sizeof(value));
	if (!error)
		error = timespec_to_nanos(value.it_value, &out->value);
	return error ? error : timespec_to_nanos(value.it_interval, &out->interval);
}

int timer_setting_to_user(struct task *task, struct uaddr to, struct timer_setting setting)
{
	struct itimerspec value = {nanos_to_timespec(setting.interval), nanos_to_timespec(setting.value)};
	return copy_to_user(task, to, &value, sizeof(value));
}
