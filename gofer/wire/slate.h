// A slate: memory that both ends of a channel share, on which frames travel at half the cost of the
// socket. The two ends take turns. Either can write all of it at any time, so a frame is copied off it before
// it is looked at, and its size is sealed. A reply with descriptors still goes by the socket.
#pragma once

#include "gofer/wire/frame.h"

struct slate;

enum slate_end {
	SLATE_CLIENT, // has the first turn
	SLATE_SERVER,
};

// Comes with a frame.
enum slate_flag {
	SLATE_ON_SOCKET = 1 << 0, // the frame is there instead
	SLATE_YIELDS = 1 << 1,    // both ends have one CPU to themselves, so waiting by yielding is safe
};

// A connection has this many, in one memory file. Each serves one channel and is not used again.
#define SLATE_COUNT 16

// Gives the descriptor of a new file.
MUST_CHECK int slates_create(void);
// NULL on failure. The descriptor is not needed afterwards.
MUST_CHECK struct slate *slates_map(int fd);
struct slate *slate_at(struct slate *slates, size_t index);

// Writes a frame, whose body must fit, and gives the turn to this end.
void slate_send(struct slate *slate, enum slate_end to, int32_t code, const struct buffer *body,
		unsigned flags);
// Ends the server of a channel that is being dropped.
void slate_hang_up(struct slate *slate);
// Waits for this end's turn, and gives the flags of the frame. With a `socket` that is not -1, gives -EPIPE
// soon after its peer has gone.
MUST_CHECK int slate_await(struct slate *slate, enum slate_end end, bool may_yield, int socket);
// -EPROTO for a bad frame.
MUST_CHECK int slate_receive(const struct slate *slate, struct wire_frame *frame);
