// Clears up after a supervisor that is killed. A janitor is a helper that sleeps until the supervisor is
// gone, does one chore and exits. Only a run that has something to leave behind starts one.
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/failure.h"
#include "run/helper/helper.h"

#define JANITOR_NAME "sr-janitor"

enum {
	JANITOR_SUPERVISOR_FD = HELPER_CONTROL_FD + 1, // a pidfd
	JANITOR_FOLDER_FD,
};

// All that a janitor reads from its control socket.
struct chore {
	enum {
		CHORE_CHANGE_FOLDER,  // `name` is its path
		CHORE_CGROUP,         // the same
		CHORE_SESSION_SOCKET, // `name` lies in JANITOR_FOLDER_FD
	} kind;
	pid_t supervisor;      // for a socket
	uint32_t found_length; // as in struct workspace
	char name[PATH_MAX];
};

// A zeroed janitor is not on duty.
struct janitor {
	pid_t pid;
	int pidfd;  // readable once it has ended
	int tether; // the chore also waits for every process that is given a copy of this
};

// `folder` is -1 if the chore needs none.
MUST_CHECK int janitor_start(struct janitor *janitor, const struct chore *chore, int folder);
// Whether it has ended before its time, which `failure` then says.
bool janitor_is_lost(const struct janitor *janitor, struct failure *failure);
// Ends it with its chore undone.
void janitor_dismiss(struct janitor *janitor);
