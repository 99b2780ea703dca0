// One direction of a connection, as it passes the checkpoint. The connection fills `input` from one side, and
// empties `output` into the other; the checkpoint moves what it allows from the first to the second.
#pragma once

#include "gofer/net/span.h"

struct lane {
	struct byte_queue input, output;
	bool source_ended; // nothing follows `input`

	// Set by the checkpoint.
	bool is_held;     // the source is not to be read yet
	bool is_direct;   // from now on bytes may skip `input`
	bool is_complete; // nothing follows `output`
	bool failed;      // there was no memory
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
	lane->is_direct = true;
	lane->is_complete |= lane->source_ended;
}

// Lets nothing more through.
static inline void lane_close(struct lane *lane)
{
	byte_queue_clear(&lane->input);
	lane->is_direct = false;
	lane->is_complete = true;
}
