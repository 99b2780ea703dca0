// The command's side of the caller's terminal. The terminal keeps its own line discipline and is touched
// only when the workload asks, and only from the foreground; whatever was changed is put back at the end.
#pragma once

#include <sys/types.h>

#include "sentry/fs/host/terminal_wire.h"

struct terminal {
	int fd;      // -1 if none of stdin, stdout and stderr is a terminal
	int channel; // call terminal_serve when it is readable; -1 if there is none, or no more
	bool modes_changed, size_changed;
	struct terminal_modes original_modes;
	struct winsize original_size, last_size;
	pid_t original_group; // set while the run has a foreground group of its own
};

// `sentry_end` gets the descriptor for stdio_set_terminal_channel, or -1.
MUST_CHECK int terminal_open(struct terminal *terminal, int *sentry_end);
// Answers one request. From the background it calls `suspend`, which stops the sandbox and then this process
// with `signal`, and returns once both run again: false if the host did not stop it, as in an orphaned group.
void terminal_serve(struct terminal *terminal, bool (*suspend)(void *context, int signal), void *context);
// Puts the terminal back as it was found. Call it on every way out, once the sandbox is dead.
void terminal_close(struct terminal *terminal);
