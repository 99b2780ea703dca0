// Policies, priorities and affinity. They are checked, kept, inherited and reported as on Linux, but the host
// schedules every task alike.
#pragma once

#include "sentry/task/task.h"

#define NICE_MOST_FAVOURED (-20)
#define NICE_LEAST_FAVOURED 19
#define REALTIME_PRIORITY_MAX 99

struct scheduling scheduling_initial(void);
struct scheduling scheduling_for_child(const struct scheduling *parent);

bool policy_is_realtime(int policy);

// Of `wanted`, the policy, priority, nice and reset_on_fork count.
MUST_CHECK int scheduling_set_policy(const struct task *caller, struct task *target,
				     const struct scheduling *wanted);
MUST_CHECK int scheduling_set_nice(const struct task *caller, struct task *target, int nice);
MUST_CHECK int scheduling_set_io_priority(const struct task *caller, struct task *target, int priority);
// Of `wanted`, the affinity counts.
MUST_CHECK int scheduling_set_affinity(const struct task *caller, struct task *target,
				       const struct scheduling *wanted);
// One that its affinity allows.
unsigned scheduling_current_cpu(const struct task *task);
