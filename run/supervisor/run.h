// One run, from what the user asked for to how it ended. The library, and so the command, and a session go
// through these steps, in a process that supervises this one sandbox and nothing else:
//
//	run_prepare, run_launch, run_poll whenever run->events is readable, run_finish
//
// A step that fails ends the run, and later steps then do nothing, so run_finish reports every kind of end.
#pragma once

#include "policy/settings.h"
#include "run/resolve/command.h"
#include "run/supervisor/outcome.h"
#include "run/supervisor/oversight.h"
#include "run/supervisor/sandbox.h"
#include "run/supervisor/workspace.h"
#include "run/vm/plan.h"

struct run {
	// Filled in by whoever starts it; the rest starts zeroed.
	const struct caller *caller;
	struct settings settings;
	struct job job;
	struct buffer *result; // if not NULL, run_finish adds the result to it, as one line of JSON

	struct policy policy;
	struct vm_plan vm;
	bool is_booting;
	struct workspace workspace;
	struct command_check command_check;
	struct sandbox *sandbox; // NULL unless it runs
	int events;              // an epoll descriptor, while there is a sandbox
	bool is_created;         // the command has been loaded, if it was to await its start
	struct oversight oversight;
	struct outcome outcome;
};

// Resolves the policy, and sets up whatever must exist before the sandbox does.
void run_prepare(struct run *run);
void run_launch(struct run *run, struct lent_descriptors lent);
// Does what is due, and never waits. Gives the signal that has stopped the command, or 0.
int run_poll(struct run *run);
// Decides the outcome, unless that is decided already. The sandbox lives until run_stop.
void run_end(struct run *run, struct outcome outcome);
// Ends whatever still runs and waits until it is gone. run_finish does this too.
void run_stop(struct run *run);
// Writes and says what is to be told, and frees all but the outcome.
void run_finish(struct run *run);

// Makes `fd` a reason to call run_poll, while it is readable.
MUST_CHECK int run_watch(struct run *run, int fd);

static inline bool run_has_ended(const struct run *run)
{
	return run->outcome.status != OUTCOME_PENDING;
}
