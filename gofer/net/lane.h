// One direction of a connection, as it passes the checkpoint. The connection fills `input` from one side, and
// empties `output` into the other; the checkpoint moves what it allows from the first to the second.
#pragma once

#include "gofer/net/span.h"

struct lane {
	struct byte_queue input, output;
	bool source_ended; // nothing follows `input`
	uint64_t skipped;  // bytes that went round it, and of which the checkpoint has yet to take note

	// Set by the checkpoint.
	bool is_held;      // the source is not to be read yet
	uint64_t may_skip; // so many of the next bytes need no look, and may go round `input`
	bool is_complete;  // nothing follows `output`
	bool failed;       // there was no memory
};

static inline void lane_put(struct lane *lane, struct span bytes)
{
	if (bytes.length && !lane->failed)
		lane->failed = byte_queue_add(&lane->output, bytes.at, bytes.length) < 0;
}

static inline void lane_put_buffer(struct lane *lane, const struct buffer *bytes)
{
	lane->failed |= bytes->failed;
	lane_put(lane, span_of_buffer(bytes));
}

// Moves the first `size` bytes of the input as they are.
static inline void lane_pass(struct lane *lane, size_t size)
{
	if (size == lane->input.length && !lane->output.length) {
		lane->output = lane->input;
		lane->input = (struct byte_queue){0};
		return;
	}
	lane_put(lane, (struct span){span_of_queue(&lane->input).at, size});
	byte_queue_drop(&lane->input, size);
}

// Lets everything through from now on, its end included.
static inline void lane_open(struct lane *lane)
{
	lane_pass(lane, lane->input.length);
	lane->may_skip = UINT64_MAX;
	lane->is_complete |= lane->source_ended;
}

// Lets nothing more through.
static inline void lane_close(struct lane *lane)
{
	byte_queue_clear(&lane->input);
	lane->may_skip = 0;
	lane->is_complete = true;
}
