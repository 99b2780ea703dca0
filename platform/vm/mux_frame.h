// The frames on the line of a mux, and what its two source files share.
#pragma once

#include "platform/vm/mux.h"

// A sender may start a frame while it has any credit, so a receiver holds up to one frame more than this.
#define MUX_WINDOW ((int64_t)(256 * KIB))
// What a frame costs beyond its body, so that tiny ones cannot use up memory either.
#define MUX_FRAME_COST 128

enum mux_frame_kind {
	MUX_MESSAGE, // for the other side's `hear`
	MUX_DATA,
	MUX_CREDIT, // of `value` bytes
	MUX_END,    // no more data will come
	MUX_CLOSE,  // nor will any be read
};

struct mux_header {
	uint32_t length; // of the body
	uint32_t stream;
	uint16_t kind;
	// With a message or data: `value`, if not 0, is the number of a new stream, and this its socket's
	// type.
	uint16_t type;
	uint32_t value;
};

// From mux.c. Failures stick in mux->error.
void mux_put(struct mux *mux, struct mux_header header, struct cursor head, struct cursor rest);

// From mux_stream.c.
struct mux_stream;
// Numbers a socket of the host's, and notes that in the header of the frame that brings it.
void mux_stream_offer(struct mux *mux, struct mux_socket socket, struct mux_header *header);
// Makes the stream that such a header brings, and gives its free end.
MUST_CHECK int mux_stream_accept(struct mux *mux, const struct mux_header *header);
MUST_CHECK int mux_stream_receive(struct mux *mux, const struct mux_header *header, struct cursor body,
				  int *descriptor);
void mux_stream_notice(struct mux *mux, uint32_t number, uint32_t events);
// Gives each stream that is ready one turn.
void mux_streams_serve(struct mux *mux);
void mux_streams_close(struct mux *mux);
