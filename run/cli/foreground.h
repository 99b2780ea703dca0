// Runs a sandbox as this process's stand-in for the command: it passes signals on, follows the command when
// that is suspended, lends it the terminal, and ends it when the parent dies. It changes this process for
// good.
#pragma once

#include "run/supervisor/sandbox.h"

// What must be known of the caller before anything else is opened or changed.
struct inheritance {
	int stdio[3]; // -1 for one that was closed
	pid_t parent;
};

// The first call of main. Puts the null device on any of stdin, stdout and stderr that is closed.
struct inheritance foreground_inherit(void);

// Fills in what `job` inherits from this process. Gives how the run ended; BROKEN, with `failure` as from
// sandbox_finish, also if it could not be launched.
struct sandbox_event foreground_run(const struct inheritance *inheritance, const struct policy *policy,
				    struct job *job, bool quiet, struct failure *failure);
