// Follows the frames that a WebSocket server sends, to tell where bytes can be held back: a client has no use
// for the start of a frame until it has the end.
#pragma once

#include "gofer/net/span.h"

// Zeroed means before the first frame.
struct websocket_frames {
	uint64_t left; // of the current frame, with its header
};

// Steps over as much of `input` as is to be passed on now, and gives its length. That is all of it but for an
// unfinished header, and for up to `wanted_back` bytes at the end of an unfinished frame.
size_t websocket_take(struct websocket_frames *frames, struct span input, size_t wanted_back);
