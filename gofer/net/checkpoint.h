// Decides what may pass on one connection, from its bytes alone: it does no I/O. On a connection to a name it
// lets none of the workload's bytes through until it knows their protocol, and holds TLS and HTTP to that
// name.
#pragma once

#include "base/clock.h"
#include "gofer/net/greeting.h"
#include "gofer/net/http_relay.h"

// For a ClientHello, for a request's head, and for the workload to take a refusal and close.
#define CHECKPOINT_PATIENCE (10 * SECOND)

struct checkpoint {
	struct passage passage;
	struct lane up, down;
	enum checkpoint_stage {
		STAGE_GREETING,  // the protocol is not known
		STAGE_PROBATION, // it passes as another protocol, but its first line may yet turn out to be
				 // HTTP
		STAGE_HELLO,
		// The connection is to hand `up.input` to a TLS server, and call checkpoint_enter_tls.
		STAGE_WANTS_TLS,
		STAGE_HTTP,
		STAGE_OPEN,
		STAGE_REFUSED, // the workload is being told
		STAGE_CUT,     // the connection is to be reset
	} stage;
	struct greeting greeting;
	size_t greeting_seen;
	struct http_relay http;
	nanos deadline; // when it next wants checkpoint_advance, whatever else happens
	uint64_t timed_request;
};

// With `checks_bytes` false, everything passes. It must not be moved afterwards.
void checkpoint_start(struct checkpoint *checkpoint, const struct passage *passage, bool checks_bytes);
// Call it whenever a lane has changed.
void checkpoint_advance(struct checkpoint *checkpoint, nanos now);
void checkpoint_enter_tls(struct checkpoint *checkpoint);
void checkpoint_free(struct checkpoint *checkpoint);
