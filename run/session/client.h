// The user's end of a connection to a session. What the session has to say goes to stderr.
#pragma once

#include "run/session/daemon.h"
#include "run/supervisor/process.h"

// Runs a command there, with this process as its stand-in. Gives the status to exit with.
int session_execute(int connection, const struct inheritance *inheritance, struct job *job);
// The first step of that, for a caller that is another kind of stand-in. -1 leaves a descriptor out.
MUST_CHECK int session_send_command(int connection, const struct job *job,
				    const int descriptors[COMMAND_DESCRIPTOR_COUNT]);
// Gives 0 once the session can run commands, else the status to exit with.
int session_await_start(int connection);
// Gives the status to exit with, once the session is gone.
int session_stop(int connection);
// Fails if the session does not answer soon.
MUST_CHECK int session_describe(int connection, struct session_description *out);
