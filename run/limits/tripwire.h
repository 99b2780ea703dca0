// Tells when a sandbox that was idle uses CPU again, so that nothing has to watch it meanwhile. The host does
// the telling, with a timer on the CPU clock of each process. It looks at those only on its own clock's
// ticks.
#pragma once

#include <signal.h>

#include "run/limits/census.h"

#define TRIP_SIGNAL (SIGRTMIN + 1)

// Zeroed, it is not armed.
struct tripwire {
	timer_t *timers;
	size_t count;
};

// A descriptor that becomes readable when any wire is tripped, or a negative errno. Blocks one real-time
// signal in this thread, which must be the only one.
MUST_CHECK int tripwire_open(void);
// Empties it, and says whether one was.
bool tripwire_was_tripped(int fd);

// Skips the processes for which the host has no timer to spare.
void tripwire_arm(struct tripwire *wire, const struct census *census);
void tripwire_disarm(struct tripwire *wire);
