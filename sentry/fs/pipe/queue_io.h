// Moves bytes straight between a byte queue and the buffers of a read or a write. Each function moves at most
// `limit` bytes and gives the count, which may be 0, or a negative errno if a failure let nothing through.
#pragma once

#include "base/byte_queue.h"
#include "sentry/mm/io.h"

// For a write: appends to the queue.
MUST_CHECK long queue_fill(struct byte_queue *queue, struct io *io, size_t limit);
// For a read: copies from `offset` on, and leaves the queue as it is.
MUST_CHECK long queue_peek(const struct byte_queue *queue, size_t offset, struct io *io, size_t limit);
// For a read: copies from the front, and drops what was copied.
MUST_CHECK long queue_drain(struct byte_queue *queue, struct io *io, size_t limit);
