#include "sentry/time/clock.h"

#include <errno.h>

#include "sentry/task/usage.h"

// A negative clock id is the complement of a pid, shifted left past these bits.
enum {
	CPU_MEASURE_MASK = 3,
	CPU_MEASURE_USER = 1,
	CPU_MEASURE_NONE = 3, // a clock device, of which there are none
	CPU_PER_THREAD = 4,
	CPU_ID_SHIFT = 3,
};

static int find_cpu_clock(struct task *task, clockid_t id, struct clock *out)
{
	int measure = id & CPU_MEASURE_MASK;
	if (measure == CPU_MEASURE_NONE)
		return -EINVAL;
	pid_t pid = ~(id >> CPU_ID_SHIFT);
	bool user_time_only = measure == CPU_MEASURE_USER;

	if (id & CPU_PER_THREAD) {
		struct task *thread = pid ? task_find(pid) : task;
		if (!thread || thread->process != task->process)
			return -EINVAL;
		*out = (struct clock){.task = task_get(thread), .user_time_only = user_time_only};
		return 0;
	}
	struct process *process = pid && pid != task->tid ? process_find(pid) : task->process;
	if (!process)
		return -EINVAL;
	*out = clock_of_process(process, user_time_only);
	return 0;
}

int clock_find(struct task *task, clockid_t id, struct clock *out)
{
	switch (id) {
	case CLOCK_REALTIME:
	case CLOCK_REALTIME_COARSE:
	case CLOCK_MONOTONIC:
	case CLOCK_MONOTONIC_COARSE:
	case CLOCK_MONOTONIC_RAW:
	case CLOCK_BOOTTIME:
	case CLOCK_TAI:
		*out = (struct clock){.host = id};
		return 0;
	case CLOCK_PROCESS_CPUTIME_ID:
		*out = clock_of_process(task->process, false);
		return 0;
	case CLOCK_THREAD_CPUTIME_ID:
		*out = (struct clock){.task = task_get(task)};
		return 0;
	default:
		return id < 0 ? find_cpu_clock(task, id, out) : -EINVAL;
	}
}

struct clock clock_of_process(struct process *process, bool user_time_only)
{
	return (struct clock){.process = process_get(process), .user_time_only = user_time_only};
}

struct clock clock_copy(const struct clock *clock)
{
	if (clock->process)
		process_get(clock->process);
	if (clock->task)
		task_get(clock->task);
	return *clock;
}

void clock_release(struct clock *clock)
{
	process_put(clock->process);
	task_put(clock->task);
	*clock = (struct clock){0};
}

bool clock_has_timers(const struct clock *clock)
{
	return clock->host != CLOCK_REALTIME_COARSE && clock->host != CLOCK_MONOTONIC_COARSE &&
	       clock->host != CLOCK_MONOTONIC_RAW;
}

bool clock_has_ended(const struct clock *clock)
{
	return (clock->process && clock->process->zombie) || (clock->task && clock->task->exiting);
}

nanos clock_sample(const struct clock *clock)
{
	if (!clock_is_cpu(clock))
		return clock_read(clock->host);
	struct accounting used =
		clock->task ? task_usage(clock->task, false) : process_usage(clock->process, false);
	return clock->user_time_only ? used.usage.user : accounting_cpu_time(used);
}

nanos clock_resolution(const struct clock *clock)
{
	struct timespec resolution = {0, 1};
	if (!clock_is_cpu(clock))
		clock_getres(clock->host, &resolution);
	return nanos_from_timespec(resolution);
}
