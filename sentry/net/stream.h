// The bytes that wait to be read from a stream socket, with the urgent mark and the ancillary data that lie
// among them. Nothing here sleeps.
#pragma once

#include "base/byte_queue.h"
#include "base/list.h"
#include "sentry/net/message.h"

struct socket;

// Zeroed means empty. Places are counted from the start of the connection.
struct stream {
	struct byte_queue bytes;
	uint64_t position; // the place of the first of `bytes`
	size_t withheld;   // bytes at the end that the sender has corked
	size_t charged;    // to the budget
	struct list notes;
	size_t note_count;
	enum {
		URGENT_NONE,
		URGENT_WAITING,
		URGENT_TAKEN,
	} urgent;
	uint64_t mark; // the place of the urgent byte
};

// Appends up to `limit` bytes of the message to the input of `receiver`, with its rights and its sender, and
// wakes the readers. With `withhold` they do not see the bytes yet.
MUST_CHECK long stream_send(struct socket *receiver, struct message *message, size_t limit, bool withhold);
// Shows readers what was withheld.
void stream_flush(struct socket *receiver);
// Ends a byte_queue_reserve on `bytes`.
void stream_commit(struct stream *stream, size_t size);

// Gives -EAGAIN if there is nothing to read. With `discard` the bytes are skipped, not copied.
MUST_CHECK long stream_receive(struct socket *socket, struct message *message, bool discard);
MUST_CHECK long stream_receive_urgent(struct socket *socket, struct message *message);
void stream_clear(struct stream *stream);

// What it counts for against a sender's buffer.
size_t stream_load(const struct stream *stream);
size_t stream_readable(const struct socket *socket);
bool stream_is_at_mark(const struct stream *stream);
// POLLIN and POLLPRI, as far as the content decides them.
uint32_t stream_poll(const struct socket *socket, size_t low_water);
