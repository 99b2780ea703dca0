// Executes one of the programs in libexec, in the state that run/helper/helper.h describes. It changes
// nothing about the calling process, and is safe from any thread.
#pragma once

#include <spawn.h>

#include "run/helper/helper.h"

// descriptors[n] becomes its descriptor n, for those after the control channel; -1 leaves one closed.
// `control` gets the other end of that channel.
MUST_CHECK int spawn_helper(const char *folder, const char *name, const int descriptors[HELPER_FD_COUNT],
			    pid_t *pid, int *control);

// For any program that is to start with no signal blocked or ignored. `flags` are further POSIX_SPAWN_* ones.
void spawn_attributes_init(posix_spawnattr_t *attributes, short flags);
