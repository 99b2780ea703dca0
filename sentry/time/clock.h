// The clocks that a workload can name. Wall clocks are the host's own, so they agree with the vDSO. CPU
// clocks measure one of our tasks or processes.
#pragma once

#include "base/clock.h"

struct task;

// With neither `process` nor `task` it is the host's clock `host`. Those two are references.
struct clock {
	clockid_t host;
	struct process *process;
	struct task *task;
	bool user_time_only;
};

// -EINVAL if `id` names no clock that `task` may read.
MUST_CHECK int clock_find(struct task *task, clockid_t id, struct clock *out);
struct clock clock_of_process(struct process *process, bool user_time_only);
struct clock clock_copy(const struct clock *clock);
void clock_release(struct clock *clock);
#define SCOPED_CLOCK __attribute__((cleanup(clock_release)))

static inline bool clock_is_cpu(const struct clock *clock)
{
	return clock->process || clock->task;
}

// Whether a sleep or a timer may run on it.
bool clock_has_timers(const struct clock *clock);
// Whether it has stopped for good, because what it measures has ended.
bool clock_has_ended(const struct clock *clock);
// Sleeps for a CPU clock.
nanos clock_sample(const struct clock *clock);
nanos clock_resolution(const struct clock *clock);
