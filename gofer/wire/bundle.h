// A reply that carries several descriptors, on a Unix socket. It travels as one packet.
#pragma once

#include "gofer/wire/frame.h"

#define WIRE_MAX_BUNDLE 32

struct wire_bundle {
	size_t count;
	int fds[WIRE_MAX_BUNDLE]; // -1 once taken
};

// As wire_send.
MUST_CHECK int wire_send_bundle(int fd, int32_t code, const struct buffer *body,
				const struct wire_bundle *bundle);
// As wire_receive, into an empty bundle. If there is no room for all descriptors, the last ones are missing.
MUST_CHECK int wire_receive_bundle(int fd, struct wire_frame *frame, struct wire_bundle *bundle);
// Closes what is left in it.
void wire_bundle_release(struct wire_bundle *bundle);
#define SCOPED_WIRE_BUNDLE __attribute__((cleanup(wire_bundle_release)))
