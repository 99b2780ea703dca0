// Many sockets over the one byte stream between a virtual machine and its host. Each socket here is joined to
// one on the other side. Packets keep their bounds, half and whole closes arrive after the data, and a socket
// that the host passes along becomes a further joined one. Each direction of each has a window of its own, so
// one that is not read holds up no other.
//
// The host's side believes nothing: a guest can make no socket, name none that it was not given, and fill no
// more than the windows. Whatever else it sends ends the whole with -EPROTO. Only mux_drain waits.
#pragma once

#include "base/byte_queue.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/hash.h"

// Room for the longest packet of the gofers' protocol.
#define MUX_MAX_BODY (136 * KIB)

// A connected Unix socket to be joined. Its status flags are left alone, since others may share them.
struct mux_socket {
	int fd; // -1 for none
	// If not 0, descriptors come on it with notes of this size, and `adopt` says what each stands for.
	// Otherwise they are sockets, and travel with the start of what was read.
	size_t note_size;
	struct mux_socket (*adopt)(const void *note, int descriptor);
};

#define MUX_NO_SOCKET ((struct mux_socket){.fd = -1})

// Zero it and fill in the first three.
struct mux {
	int line; // not blocking
	bool is_guest;
	// Gets what the other side's mux_say gave, and may take the descriptor. An error ends the whole.
	int (*hear)(struct mux *mux, struct cursor message, int *descriptor);

	int events; // readable when mux_turn has something to do
	// Private.
	struct hash_table streams;
	struct list ready;
	struct byte_queue outgoing;
	char *incoming, *scratch;
	size_t incoming_length;
	uint32_t last_number;
	bool awaits_room;
	int error;
};

MUST_CHECK int mux_start(struct mux *mux);
// Closes every joined socket, but not the line.
void mux_stop(struct mux *mux);

// Sends the two parts as one message, outside any window. Takes over the socket, which only the host may
// give.
void mux_say(struct mux *mux, struct cursor head, struct cursor rest, struct mux_socket socket);
// Whether so much waits for the line that nothing more should be said.
bool mux_is_congested(const struct mux *mux);

// Moves a bounded amount each way. Gives 1 if it should be called again at once, else 0; or -EPIPE at the end
// of the line, or another negative errno.
MUST_CHECK int mux_turn(struct mux *mux);
// As if each joined socket had been closed at its other end: what lies in it is still passed on.
void mux_hang_up(struct mux *mux);
// Whether each joined socket has been closed, and all that it carried has been passed on.
bool mux_is_drained(const struct mux *mux);
// Turns until it is drained or fails, nothing has moved for `patience`, or `longest` has passed.
void mux_drain(struct mux *mux, nanos patience, nanos longest);
