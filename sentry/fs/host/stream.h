// A host pipe, socket or terminal that is shared with the caller. It is read and written without waiting,
// though its description may well be a blocking one, whose flags are not ours to change.
#pragma once

#include "base/byte_queue.h"
#include "platform/fiber.h"
#include "sentry/fs/host/lent.h"
#include "sentry/mm/io.h"
#include "sentry/task/wait.h"

// Zero it, then set `fd` and `queue`.
struct host_stream {
	int fd;
	struct wait_queue *queue; // woken when the host says that readiness has changed
	struct host_watch watch;  // started once anyone might wait
	struct byte_queue unread; // taken from the host for a read whose buffer then faulted
	bool lacks_nowait;        // the host has no RWF_NOWAIT for it
	bool revoked;
	unsigned calls; // in progress on the host
	// In a virtual machine.
	struct {
		struct fiber_mutex calling;
		bool is_busy, is_watched;
		uint32_t bells; // of which the waiters have not been told
		struct alarm waking;
	} remote;
};

// From now on, each descriptor is a socket to the one that has stayed on the host of this virtual machine.
void host_streams_are_remote(void);
bool host_stream_is_remote(void);

// Comes once for each lent descriptor, before any other call.
MUST_CHECK int host_stream_begin(int fd, struct lent_description *out);
// For any lent descriptor, files too. With `may_wait`, other tasks run meanwhile. It may sleep either way.
MUST_CHECK long host_stream_call(struct host_stream *stream, struct lent_request request, void *data,
				 bool may_wait);

// Each gives a count, or -EAGAIN where it would wait. They sleep.
MUST_CHECK long host_stream_read(struct host_stream *stream, struct io *io);
MUST_CHECK long host_stream_write(struct host_stream *stream, struct io *io);
uint32_t host_stream_poll(struct host_stream *stream);
int host_stream_readable_bytes(struct host_stream *stream);
// Closes the descriptor too.
void host_stream_close(struct host_stream *stream);
// Gives the descriptor back early. From then on reads find the end, and what is written is dropped.
void host_stream_revoke(struct host_stream *stream);
