#include "sentry/fs/pipe/queue_io.h"

#include <errno.h>

long queue_fill(struct byte_queue *queue, struct io *io, size_t limit)
{
	size_t size = min_size(limit, io_left(io));
	if (!size)
		return 0;
	void *room = byte_queue_reserve(queue, size);
	if (!room)
		return -ENOMEM;
	long copied = io_get(io, room, size);
	byte_queue_commit(queue, copied > 0 ? copied : 0);
	return copied;
}

long queue_peek(const struct byte_queue *queue, size_t offset, struct io *io, size_t limit)
{
	if (offset >= queue->length || !limit || !io_left(io))
		return 0;
	return io_put(io, byte_queue_front(queue) + offset, min_size(limit, queue->length - offset));
}

long queue_drain(struct byte_queue *queue, struct io *io, size_t limit)
{
	long copied = queue_peek(queue, 0, io, limit);
	if (copied > 0)
		byte_queue_drop(queue, copied);
	return copied;
}
