// How the supervisor and a helper process meet. A helper leads a process group in a new session, with no
// arguments, an empty environment, default signal handling, the null device for stdin and stdout, the
// caller's stderr, and beyond those only the descriptors named here. It is killed when the run ends, or the
// supervisor.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/exit_status.h"

enum helper {
	SENTRY,
	FILE_GOFER,
	NET_GOFER,
	HELPER_COUNT
};

enum {
	// A stream socket to the supervisor, which first carries the launch message.
	HELPER_CONTROL_FD = 3,
	// A gofer's stream socket to the Sentry; in the Sentry, the one to the file gofer.
	HELPER_PEER_FD,
	// In the Sentry, if the policy has a network: the stream socket to the net gofer.
	HELPER_NET_FD,
	// In the Sentry, if the caller has a terminal: where to ask the supervisor about it.
	HELPER_TERMINAL_FD,
	// In the Sentry, if the job collects files: where to write them.
	HELPER_COLLECTION_FD,
	// In the file gofer, if there is a janitor: held to the end, so that it clears up only after that.
	HELPER_TETHER_FD,
	// Where its reports to the supervisor go.
	HELPER_REPORT_FD,
	// In the Sentry: the workload's stdin, stdout and stderr, as far as the caller has them.
	HELPER_STDIO_FD,
	HELPER_FD_COUNT = HELPER_STDIO_FD + 3,
};

// What each helper is told. `part` is its own part of the policy, to be decoded.
struct helper_launch {
	int32_t sentry_pid;   // also the process group of every stub
	bool files_by_stream; // no descriptor passes between the file gofer and the Sentry
	struct cursor part;
	struct buffer storage; // what `part` points into
};

// The first call of a helper's main: waits for the launch message, applies -q, starts its reports and ignores
// SIGPIPE. Exits on failure.
void helper_start(struct helper_launch *launch);

// The supervisor's side: sends that message.
MUST_CHECK int helper_send_launch(int control, int32_t sentry_pid, bool quiet, bool files_by_stream,
				  const struct buffer *part);
