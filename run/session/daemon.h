// The supervisor of a session, which outlives the command that started it. It admits the owner's connections,
// passes those that bring a command on to the Sentry, and tells all of them what a plain run would print on
// stderr, and how the session has ended.
#pragma once

#include "run/supervisor/run.h"

struct session_description {
	int32_t pid;
	uint32_t running; // commands
	int64_t started;  // seconds since 1970
};

// All are taken over.
struct session_place {
	const char *name;
	int folder;
	int starter; // a connection that is admitted already
};

// Call it in a new process, with the run's settings read. Gives the run's exit status.
int session_supervise(struct run *run, struct session_place place);
