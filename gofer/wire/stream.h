// Frames on a plain byte stream, where no further channel can be made. Each carries a tag, which its reply
// repeats, so many calls can be under way and be answered in any order. All calls here block.
#pragma once

#include "gofer/wire/frame.h"

#define WIRE_MAX_ERRNO 511

struct stream_header {
	struct wire_header frame;
	uint64_t tag;
};

// For one thread at a time. It reads ahead, so that a short frame takes one host call.
struct stream_reader {
	int fd;
	bool may_be_port; // of a virtual machine; it then calls readv too
	size_t start, end;
	uint8_t ahead[4 * KIB];
};

// For one thread at a time. -EMSGSIZE for too long a body and -ENOMEM for a failed one; then nothing is sent.
MUST_CHECK int wire_stream_send(int fd, uint64_t tag, int32_t code, const struct buffer *body);
// -EPIPE at the end of the connection, -EPROTO for too long a body.
MUST_CHECK int wire_stream_read_header(struct stream_reader *reader, struct stream_header *out);
MUST_CHECK int wire_stream_read(struct stream_reader *reader, void *data, size_t size);
