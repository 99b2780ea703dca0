// How the supervisor and a helper process meet. A helper is executed with no arguments, an empty environment,
// default signal handling but for an ignored SIGPIPE, and only the descriptors named here. A gofer's stdin
// and stdout are the null device. The supervisor kills a helper when the run ends, and so does its own death.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum {
	// A stream socket to the supervisor, which first carries the launch message.
	HELPER_CONTROL_FD = 3,
	// Armed to kill the helper's process group once the supervisor is gone. Never close it.
	HELPER_LIFELINE_FD,
	// A gofer's stream socket to the Sentry; in the Sentry, the one to the file gofer.
	HELPER_PEER_FD,
	// In the Sentry, if the policy has a network: the stream socket to the net gofer.
	HELPER_NET_FD,
};

// What each helper is told. `part` is its own part of the policy, to be decoded.
struct helper_launch {
	int32_t sentry_pid; // also the session and process group of every stub
	struct cursor part;
	struct buffer storage; // what `part` points into
};

// The first call of a helper's main: waits for the launch message and applies -q. Exits on failure.
void helper_start(struct helper_launch *launch);
