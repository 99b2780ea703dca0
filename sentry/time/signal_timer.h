// The timers that send a process signals: its three interval timers, and its POSIX timers. Those that take or
// give a setting sleep if the timer is on a CPU clock.
#pragma once

#include <signal.h>

#include "sentry/time/timer.h"

// `which` is an ITIMER_* number. A NULL `setting` only reads.
MUST_CHECK int interval_timer_exchange(struct process *process, int which,
				       const struct timer_setting *setting, struct timer_setting *old);

// Gives the new timer's id. A NULL `event` asks for SIGALRM.
MUST_CHECK int posix_timer_create(struct process *process, const struct clock *clock,
				  const struct sigevent *event);
// A NULL `setting` only reads.
MUST_CHECK int posix_timer_exchange(struct process *process, int id, const struct timer_setting *setting,
				    bool absolute, struct timer_setting *old);
// The expiries that the last signal taken stood for, beyond its own.
int posix_timer_overrun(struct process *process, int id);
int posix_timer_delete(struct process *process, int id);
