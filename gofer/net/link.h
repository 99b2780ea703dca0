// One side of a connection: a non-blocking socket, with TLS on top if the gofer ends that. Each call gives a
// count, -EAGAIN or another negative errno, and the watch is called when one that gave -EAGAIN may go on.
#pragma once

#include "gofer/net/loop.h"
#include "gofer/net/meter.h"
#include "gofer/net/span.h"

struct link {
	struct loop_watch watch;
	// What goes to the Sentry is framed, as gofer/net/protocol.h says. What goes outside is metered.
	bool leads_inside;
	bool is_unmetered;
	size_t frame_left;
	struct allowance allowance;
	struct loop_timer turn;

	struct byte_queue unread; // taken from the socket too early
	struct ssl_st *tls;
	int error; // the first that the socket gave
};

// Takes over `fd`, even on failure.
MUST_CHECK int link_attach(struct link *link, int fd);
// Has the watch called again after the other connections have had their turn.
MUST_CHECK int link_revisit(struct link *link);
// Call it when a link that leads inside has room again. A Unix socket would otherwise say so after each read.
void link_stop_awaiting_room(struct link *link);
// With `resets`, the peer is told that the connection broke. The link can be attached again.
void link_close(struct link *link, bool resets);

// 0 at the orderly end.
MUST_CHECK long link_read(struct link *link, void *data, size_t size);
// What was not taken must be offered again, before anything else.
MUST_CHECK long link_write(struct link *link, struct span data);
// Ends what is written.
MUST_CHECK int link_finish(struct link *link);

// Moves up to `size` bytes from outside to inside without copying them, and gives the count as link_read
// does. What `inside` does not take at once is left in `rest`, to be written. -EOPNOTSUPP if the links do not
// allow it.
MUST_CHECK long link_splice(struct link *outside, struct link *inside, size_t size, struct byte_queue *rest);

// Reading and writing beneath TLS.
MUST_CHECK long link_read_socket(struct link *link, void *data, size_t size);
MUST_CHECK long link_write_socket(struct link *link, struct span data);
