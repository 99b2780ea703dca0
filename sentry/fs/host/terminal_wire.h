// What the Sentry asks of the supervisor about the caller's terminal. The Sentry is in a host session of its
// own, where the host's job control does not reach, so it asks before it reads, and leaves every change to
// the supervisor, which can undo it. Each request is one packet, answered by an int32_t: 0 or a negative
// errno. -EINTR means that the run was stopped for being in the background, and has been continued: ask
// again.
#pragma once

#include "sentry/fs/tty/modes.h"

enum terminal_request_kind {
	TERMINAL_MAY_READ,
	TERMINAL_SET_MODES,
	TERMINAL_SET_SIZE,
	TERMINAL_FLUSH_INPUT,
	TERMINAL_TAKE, // a shell inside does job control: the keys' signals are for this run alone
};

struct terminal_request {
	uint32_t kind;
	// Whether the run is to stop if it is in the background. If not, a read is refused and a change
	// skipped.
	uint32_t may_stop;
	struct terminal_modes modes;
	struct winsize size;
};
