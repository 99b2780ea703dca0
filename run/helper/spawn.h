// Executes one of the programs in libexec, in the state that run/helper/helper.h describes. It changes
// nothing about the calling process, and is safe from any thread.
#pragma once

#include <spawn.h>

#include "run/helper/helper.h"

enum spawn_place {
	SPAWN_IN_OWN_SESSION,
	SPAWN_IN_THIS_SESSION, // only within spawn_together
};

// descriptors[n] becomes its descriptor n, for those after the control channel; -1 leaves one closed.
// `control` gets the other end of that channel.
MUST_CHECK int spawn_helper(const char *folder, const char *name, const int descriptors[HELPER_FD_COUNT],
			    enum spawn_place place, pid_t *pid, int *control);

// Calls `start` in a new session, with our memory and descriptors, and gives its result. What it spawns
// becomes our child, since we must be a subreaper. Linux may schedule each session as one, and then
// sched_yield passes the CPU only within a session.
MUST_CHECK int spawn_together(int (*start)(void *context), void *context);

// For any program that is to start with no signal blocked or ignored. `flags` are further POSIX_SPAWN_* ones.
void spawn_attributes_init(posix_spawnattr_t *attributes, short flags);
