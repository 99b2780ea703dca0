// Messages between two of our processes: a length, a code and a body, and at most one descriptor. These
// are the frames of a Unix socket; stream.h has those of a plain byte stream. Exchanges alternate strictly,
// so a peer that sends a second frame before its first is answered has broken the protocol. All calls here
// block.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

#define WIRE_MAX_BODY (132 * KIB)

enum wire_transport {
	WIRE_SOCKET, // a Unix socket: descriptors pass, and more channels are made on demand
	WIRE_STREAM, // bytes only
};

// A request's code names its operation. A reply's code is its result: a count, 0 or a negative errno.
enum {
	WIRE_NEW_SLATES = -1, // -> the descriptor of the slates (slate.h); once, on the connection itself
	// i32 CPU or -1, u8 1 + the index of a slate or 0 -> a descriptor on which a thread of its own
	// serves. It turns to its slate after one frame there, which gets no reply.
	WIRE_NEW_CHANNEL,
	WIRE_FIRST_OPERATION,
};

// Added to an operation if the body ends with a struct actor (report.h).
#define WIRE_WITH_ACTOR (1 << 30)

struct wire_header {
	uint32_t length; // of the body
	int32_t code;
};

// Room for any frame. Its pages cost nothing until a frame that long arrives.
struct wire_frame {
	struct wire_header header;
	uint8_t body[WIRE_MAX_BODY];
};

// The two ends of a new WIRE_SOCKET connection, both close-on-exec.
MUST_CHECK int wire_connect(int ends[2]);

// `descriptor` is lent, or -1. -EMSGSIZE for too long a body and -ENOMEM for a failed one; then nothing is
// sent.
MUST_CHECK int wire_send(int fd, int32_t code, const struct buffer *body, int descriptor);
// With `descriptor` NULL, one that was sent along is dropped unseen. Otherwise it gets a close-on-exec
// descriptor, -1 if none was sent, or -EMFILE if there was no room for it. -EPIPE at the end of the
// connection, -EPROTO for a bad frame.
MUST_CHECK int wire_receive(int fd, struct wire_frame *frame, int *descriptor);

static inline struct cursor wire_body(const struct wire_frame *frame)
{
	return cursor_over(frame->body, frame->header.length);
}
