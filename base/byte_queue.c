#include "base/byte_queue.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/log.h"

#define SMALLEST_BLOCK 128

// Moves the content to the start of a block with room for `needed` bytes in all.
static bool make_room(struct byte_queue *queue, size_t needed)
{
	// Sliding is paid for by the bytes that were dropped, so the cost for each byte stays constant.
	if (needed <= queue->capacity && queue->length <= queue->start) {
		memcpy(queue->block, byte_queue_front(queue), queue->length);
		queue->start = 0;
		return true;
	}

	size_t capacity;
	if (add_overflows(max_size(needed, SMALLEST_BLOCK), queue->length, &capacity))
		return false;
	char *block = mem_alloc_raw(capacity);
	if (!block)
		return false;
	if (queue->length)
		memcpy(block, byte_queue_front(queue), queue->length);
	mem_free(queue->block);
	*queue = (struct byte_queue){.block = block, .length = queue->length, .capacity = capacity};
	return true;
}

void *byte_queue_reserve(struct byte_queue *queue, size_t size)
{
	size_t needed;
	if (add_overflows(queue->length, size, &needed))
		return NULL;
	if (needed > queue->capacity - queue->start && !make_room(queue, needed))
		return NULL;
	return byte_queue_front(queue) + queue->length;
}

void byte_queue_commit(struct byte_queue *queue, size_t size)
{
	ASSERT(size <= queue->capacity - queue->start - queue->length);
	queue->length += size;
	if (!queue->length)
		byte_queue_clear(queue);
}

int byte_queue_add(struct byte_queue *queue, const void *data, size_t size)
{
	if (!size)
		return 0;
	void *room = byte_queue_reserve(queue, size);
	if (!room)
		return -ENOMEM;
	memcpy(room, data, size);
	byte_queue_commit(queue, size);
	return 0;
}

void byte_queue_drop(struct byte_queue *queue, size_t size)
{
	ASSERT(size <= queue->length);
	queue->start += size;
	byte_queue_truncate(queue, queue->length - size);
}

void byte_queue_truncate(struct byte_queue *queue, size_t length)
{
	ASSERT(length <= queue->length);
	queue->length = length;
	if (!length)
		byte_queue_clear(queue);
}

void byte_queue_clear(struct byte_queue *queue)
{
	mem_free(queue->block);
	*queue = (struct byte_queue){0};
}
