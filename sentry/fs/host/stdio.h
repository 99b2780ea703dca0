// The caller's stdin, stdout and stderr, be they files, pipes, sockets or a terminal. They are shared with
// the caller, so their status flags on the host never change, their offsets move as the workload's do, and
// nothing is read before the workload asks for it.
#pragma once

#include "sentry/vfs/file.h"

// What one caller has lent. Zero it and set `terminal_channel`; do not move it.
struct stdio {
	int terminal_channel; // where to ask about the terminal (terminal_wire.h), or -1; taken over
	dev_t terminal_device;
	struct caller_terminal *terminal;
	struct list streams; // that the workload still has open
};

// A file for one of the caller's descriptors, as the Sentry holds it. It owns `host_fd` and closes it with
// its last reference, so that the other end sees the workload's close. Call it in a fiber.
MUST_CHECK int stdio_open(struct stdio *stdio, struct task *task, int host_fd, struct file **out);
// The caller goes away: its pipes and its terminal are closed on the host. Whoever still has one reads the
// end of it, and writes to nowhere, without a signal. Its files stay usable.
void stdio_revoke(struct stdio *stdio);

// Makes the caller's terminal, if stdio_open met one, the controlling terminal of the session of `command`,
// with the group of `command` in the foreground.
void stdio_attach_terminal(struct stdio *stdio, struct task *command);
// Passes on a signal that the caller's terminal raised (SIGINT, SIGQUIT, SIGTSTP, SIGWINCH) to the foreground
// group inside. False if there is none. Does not sleep.
bool stdio_terminal_signal(struct stdio *stdio, int signal);
