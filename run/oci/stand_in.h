// An engine wants a host process for each process that it starts: one to wait for, to signal, and whose
// namespaces it can name. That stand-in is a fork of the command, in a session of its own, and outlives it.
// The container's is its supervisor; an exec has a smaller one.
//
// The two get ready in steps. The stand-in calls stand_in_meet; the command waits for that, does its own
// part, and lets it go on. If the command dies before the last step the stand-in ends, so half a start leaves
// nothing running.
#pragma once

#include "run/foreground/terminal.h"
#include "run/oci/console.h"

// As the stand-in sees itself.
struct stand_in {
	int channel;  // to the command; -1 after the last step
	int stdio[3]; // to be lent to the Sentry
	struct terminal terminal;
	int terminal_channel; // the Sentry's end, or -1
	int signals;          // a signalfd of all that are passed on
	int messages;         // the other end of our stderr, and so of the helpers'
};

// As the command sees it.
struct stand_in_handle {
	pid_t pid; // 0 if there is none
	int channel;
};

// `live` runs in the new process and gives its exit status.
MUST_CHECK int stand_in_start(struct stand_in_handle *handle, struct console *console,
			      int (*live)(struct stand_in *self, void *context), void *context,
			      struct failure *failure);
// Waits for its next step. If it has ended instead, `failure` has what it said.
MUST_CHECK int stand_in_await(struct stand_in_handle *handle, struct failure *failure);
void stand_in_proceed(const struct stand_in_handle *handle);
// `path` may be NULL.
MUST_CHECK int stand_in_write_pid(const struct stand_in_handle *handle, const char *path,
				  struct failure *failure);
// Kills and reaps it.
void stand_in_abandon(struct stand_in_handle *handle);
// Keeps signals for stand_in_attend. Call it before the process can show that it runs.
void stand_in_hold_signals(void);
// Passes signals on and relays the console until it has ended. Gives its exit status.
int stand_in_attend(struct stand_in_handle *handle, struct console *console);

// False if the command is gone.
bool stand_in_meet(struct stand_in *self);
// After the last step. It lets go of what the Sentry has taken over, and of the current folder.
void stand_in_detach(struct stand_in *self);
// Waits until `fd` is readable or a signal has come. It serves the terminal and relays messages
// meanwhile. Gives false without a signal; else `note` says how to pass it on.
bool stand_in_wait(struct stand_in *self, int fd, struct note *note);
// Says that a program could not be executed, in the words from which engines choose an exit status.
void stand_in_explain_exec(const char *name, int error, struct failure *failure);
