// The command's life in the Sentry: its start, the supervisor's signals to it, and the reports of its end.
#pragma once

#include "base/failure.h"
#include "policy/policy.h"
#include "run/control.h"

struct command_plan {
	const struct job *job;
	const struct workload_policy *policy;
	int stdio[3]; // host descriptors, which the command takes over; -1 for one it shall not have
	int control;
};

// Returns once the supervisor has been told that the command ended, or could not be executed. A failure is
// the sandbox's own. Call it in a fiber that is not a task's.
MUST_CHECK int command_run(const struct command_plan *plan, struct failure *failure);
