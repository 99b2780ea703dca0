// Clears up after a supervisor that is killed. A janitor is a fork of the supervisor that sleeps until that
// is gone, does one chore and exits. Only a run that has something to leave behind starts one, and it does so
// before it makes that thing.
#pragma once

#include <sys/types.h>

#include "base/failure.h"

// A zeroed janitor is not on duty.
struct janitor {
	pid_t pid;
	int pidfd;  // readable once it has ended
	int tether; // the chore also waits for every process that is given a copy of this
};

// The chore sees memory as it is now, and no descriptor but stderr.
MUST_CHECK int janitor_start(struct janitor *janitor, void (*chore)(void *context), void *context);
// Whether it has ended before its time, which `failure` then says.
bool janitor_is_lost(const struct janitor *janitor, struct failure *failure);
// Ends it with its chore undone.
void janitor_dismiss(struct janitor *janitor);
