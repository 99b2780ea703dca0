#include "sentry/task/scheduling.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

#include "sentry/task/machine.h"

#define DEFAULT_TIMER_SLACK (50 * MICROSECOND)

struct scheduling scheduling_initial(void)
{
	struct scheduling initial = {.timer_slack = DEFAULT_TIMER_SLACK,
				     .default_timer_slack = DEFAULT_TIMER_SLACK};
	for (unsigned cpu = 0; cpu < machine()->cpu_count; cpu++)
		initial.affinity[cpu / 64] |= UINT64_C(1) << cpu % 64;
	return initial;
}

struct scheduling scheduling_for_child(const struct scheduling *parent)
{
	struct scheduling child = *parent;
	child.default_timer_slack = child.timer_slack;
	if (!child.reset_on_fork)
		return child;
	child.reset_on_fork = false;
	if (policy_is_realtime(child.policy)) {
		child.policy = SCHED_OTHER;
		child.priority = child.nice = 0;
	} else if (child.nice < 0) {
		child.nice = 0;
	}
	return child;
}

bool policy_is_realtime(int policy)
{
	return policy == SCHED_FIFO || policy == SCHED_RR;
}

static bool may_adjust(const struct task *caller, const struct task *target)
{
	uid_t euid = caller->credentials->euid;
	return euid == target->credentials->euid || euid == target->credentials->uid ||
	       task_capable(caller, CAP_SYS_NICE);
}

// RLIMIT_NICE counts upward from the least favoured value.
static bool nice_within_limit(const struct task *task, int nice)
{
	return (uint64_t)(NICE_LEAST_FAVOURED + 1 - nice) <= task_limit(task, RLIMIT_NICE);
}

static bool needs_privilege(const struct task *target, const struct scheduling *wanted)
{
	const struct scheduling *old = &target->scheduling;
	uint64_t realtime_limit = task_limit(target, RLIMIT_RTPRIO);
	if (old->reset_on_fork && !wanted->reset_on_fork)
		return true;
	if (old->policy == SCHED_IDLE && wanted->policy != SCHED_IDLE &&
	    !nice_within_limit(target, old->nice))
		return true;
	if (!policy_is_realtime(wanted->policy))
		return wanted->nice < old->nice && !nice_within_limit(target, wanted->nice);
	return (wanted->policy != old->policy && !realtime_limit) ||
	       (wanted->priority > old->priority && (uint64_t)wanted->priority > realtime_limit);
}

int scheduling_set_policy(const struct task *caller, struct task *target, const struct scheduling *wanted)
{
	int policy = wanted->policy;
	bool realtime = policy_is_realtime(policy);
	if (!realtime && policy != SCHED_OTHER && policy != SCHED_BATCH && policy != SCHED_IDLE)
		return -EINVAL;
	if (wanted->priority < 0 || wanted->priority > REALTIME_PRIORITY_MAX ||
	    realtime != (wanted->priority > 0))
		return -EINVAL;
	if (!may_adjust(caller, target) ||
	    (needs_privilege(target, wanted) && !task_capable(caller, CAP_SYS_NICE)))
		return -EPERM;
	target->scheduling.policy = policy;
	target->scheduling.priority = wanted->priority;
	target->scheduling.reset_on_fork = wanted->reset_on_fork;
	if (policy == SCHED_OTHER || policy == SCHED_BATCH)
		target->scheduling.nice = wanted->nice;
	return 0;
}

int scheduling_set_nice(const struct task *caller, struct task *target, int nice)
{
	if (!may_adjust(caller, target))
		return -EPERM;
	if (nice < target->scheduling.nice && !nice_within_limit(target, nice) &&
	    !task_capable(caller, CAP_SYS_NICE))
		return -EACCES;
	target->scheduling.nice = nice;
	return 0;
}

int scheduling_set_io_priority(const struct task *caller, struct task *target, int priority)
{
	if (!may_adjust(caller, target))
		return -EPERM;
	target->scheduling.io_priority = priority;
	return 0;
}

int scheduling_set_affinity(const struct task *caller, struct task *target, const struct scheduling *wanted)
{
	if (!may_adjust(caller, target))
		return -EPERM;
	struct scheduling possible = scheduling_initial();
	uint64_t any = 0;
	for (size_t i = 0; i < ARRAY_SIZE(possible.affinity); i++)
		any |= possible.affinity[i] &= wanted->affinity[i];
	if (!any)
		return -EINVAL;
	memcpy(target->scheduling.affinity, possible.affinity, sizeof possible.affinity);
	return 0;
}

unsigned scheduling_current_cpu(const struct task *task)
{
	unsigned count = machine()->cpu_count, cpu = (unsigned)max_i64(fiber_cpu(), 0) % count;
	while (!(task->scheduling.affinity[cpu / 64] >> cpu % 64 & 1))
		cpu = (cpu + 1) % count;
	return cpu;
}
