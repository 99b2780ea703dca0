// Makes this process the stand-in for a command in a sandbox: it passes signals on, follows the command when
// that is suspended, lends it the terminal, and gives up when the parent dies.
#pragma once

#include "base/failure.h"
#include "run/control.h"
#include "run/foreground/terminal.h"

// The command, wherever it runs.
struct foreground_command {
	void *context;
	int events; // readable when `poll` has something to do
	// Gives -1 once the command has ended, else the signal that has stopped it, or 0.
	int (*poll)(void *context);
	void (*send)(void *context, enum note_kind kind, int value);
	// Around a stop of this process. May be NULL.
	void (*freeze)(void *context, bool frozen);
};

struct foreground {
	struct terminal terminal;
	int terminal_channel; // the Sentry's end, to be handed over before foreground_follow; may be -1
	int signals;          // a signalfd
	int parent;           // a pidfd, or -1 if the parent lies outside our pid namespace
	bool asked_to_stop;
	const struct foreground_command *command;
};

// Blocks the signals that are passed on. Close it even after a failure, and only once the command is gone.
MUST_CHECK int foreground_open(struct foreground *foreground, pid_t parent, struct failure *failure);
// Returns when the command has ended, or with false when the parent has died.
bool foreground_follow(struct foreground *foreground, const struct foreground_command *command);
void foreground_close(struct foreground *foreground);
