// A command's life in the Sentry: its start, the signals that are passed on to it, and the reports of its
// end.
#pragma once

#include "base/failure.h"
#include "policy/policy.h"
#include "run/control.h"

struct command_plan {
	const struct job *job;
	const struct workload_policy *policy;
	// The host's; -1 for one that it shall not have. Each becomes -1 once the command has taken it over.
	int descriptors[COMMAND_DESCRIPTOR_COUNT];
	int control;
	int collection;  // where job->collect goes, or -1
	bool in_session; // the sandbox outlives it
	// Optional: takes over each connection that is passed on over `control`.
	void (*accept)(const struct workload_policy *policy, int *connection);
	// Optional: called when the command has ended, before that is reported.
	void (*conclude)(void);
};

// Returns once `control` has been told that the command ended, or could not be executed. A failure is the
// sandbox's own. Call it in a fiber that is not a task's.
MUST_CHECK int command_run(struct command_plan *plan, struct failure *failure);
// Sends the last note, which must arrive even if its reader is behind. Sleeps.
void command_report_end(int control, enum note_kind kind, int value);
// Signals every process, from outside the sandbox.
void command_signal_all(int signal);
