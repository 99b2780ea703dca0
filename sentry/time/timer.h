// A timer on any clock. A periodic one waits after each expiry until its owner moves it forward, so that one
// that nobody listens to costs nothing. Nothing here sleeps: callers pass in `now`, a sample of its clock.
#pragma once

#include "platform/fiber.h"
#include "sentry/mm/user.h"
#include "sentry/time/clock.h"

// As in a struct itimerspec: a `value` of 0 is a disarmed timer.
struct timer_setting {
	nanos value, interval;
};

// Zero it, then set `clock`, which it owns, and `fire`.
struct timer {
	struct clock clock;
	void (*fire)(struct timer *timer); // must not sleep; NULL for a timer that is only ever read
	nanos expiry;                      // on `clock`; 0 while disarmed
	nanos interval;
	nanos last_sample;
	bool fired;       // and not moved forward since
	bool steady;      // set relative to now, so that a step of the wall clock must not move it
	nanos idle_delay; // between looks at a CPU clock that stands still
	struct alarm alarm;
	struct cpu_probe *probe;
};

void timer_set(struct timer *timer, struct timer_setting setting, bool absolute, nanos now);
struct timer_setting timer_get(const struct timer *timer, nanos now);
// Counts the expiries since the last call, and waits for the next, though for at least `pause`.
uint64_t timer_forward(struct timer *timer, nanos pause);
void timer_destroy(struct timer *timer);

// A struct itimerspec of the workload's.
MUST_CHECK int timer_setting_from_user(struct task *task, struct uaddr from, struct timer_setting *out);
MUST_CHECK int timer_setting_to_user(struct task *task, struct uaddr to, struct timer_setting setting);
