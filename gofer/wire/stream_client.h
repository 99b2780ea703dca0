// The Sentry's side of a byte stream (stream.h). There is no fiber for reading: one of the callers reads
// replies, for all, until its own has come. So a lone call wakes nobody.
#pragma once

#include "gofer/wire/client.h"
#include "gofer/wire/stream.h"
#include "platform/fiber.h"

// Zero it and set up `reader`.
struct stream_client {
	struct fiber_mutex sending;
	struct list waiting;
	uint64_t last_tag;
	bool is_being_read, is_broken;
	struct stream_reader reader;
};

// Sends the call's request under `code`, and fills its `reply_storage`. Gives the reply's code, or -EIO if
// the server is gone. Sleeps, uninterruptibly.
MUST_CHECK int wire_stream_call(struct stream_client *client, int32_t code, struct wire_call *call);
