// The process in which a sandbox is supervised: what a workload inherits through it, and how it must be
// changed, for good, before it starts one.
#pragma once

#include <signal.h>

#include "base/failure.h"
#include "run/control.h"

// What must be known of the caller before anything else is opened or changed.
struct inheritance {
	int stdio[3]; // -1 for one that was closed
	pid_t parent;
};

// The first call of main. Puts the null device on any of stdin, stdout and stderr that is closed.
struct inheritance supervisor_inherit(void);
// Notes the umask, the resource limits and the ignored signals.
void supervisor_record_state(struct job_options *options);
// Does that, then sets the limits that the helpers need, adopts their orphans and hides this process's
// memory.
MUST_CHECK int supervisor_become(struct job_options *options, struct failure *failure);
// Gives a pidfd of the parent, or -1 if that lies outside our pid namespace. Fails if it has died already.
MUST_CHECK int supervisor_watch_parent(pid_t parent, int *pidfd, struct failure *failure);
// Blocks the signals that are passed on to a command, and gives their set.
void supervisor_block_passed_signals(sigset_t *set);
// Puts the null device on `fd`, so that the other end sees when the workload closes its copy.
void supervisor_let_go(int fd);
// For one that outlives its starter: whoever waits for the end of a pipe that came along must not wait for
// us.
void supervisor_close_inherited(void);
