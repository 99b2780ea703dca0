// A first-in, first-out run of bytes, for pipes, terminals and sockets. A zeroed queue is empty, and an empty
// one holds no memory. The content is always in one piece, so it takes one copy to get it in or out. The
// owner caps its length.
#pragma once

#include "base/macros.h"

struct byte_queue {
	char *block;
	size_t start, length, capacity;
};

// All `length` bytes, valid until the queue next changes. Only for a queue that is not empty.
static inline char *byte_queue_front(const struct byte_queue *queue)
{
	return queue->block + queue->start;
}

// Room for `size` (not 0) more bytes, or NULL. Always follow it with byte_queue_commit, of 0 bytes if need
// be.
MUST_CHECK void *byte_queue_reserve(struct byte_queue *queue, size_t size);
void byte_queue_commit(struct byte_queue *queue, size_t size);
// All of it, or -ENOMEM.
MUST_CHECK int byte_queue_add(struct byte_queue *queue, const void *data, size_t size);

// Removes bytes from the front.
void byte_queue_drop(struct byte_queue *queue, size_t size);
// Keeps only the first `length` bytes.
void byte_queue_truncate(struct byte_queue *queue, size_t length);
void byte_queue_clear(struct byte_queue *queue);
