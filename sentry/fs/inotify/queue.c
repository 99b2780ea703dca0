#include "sentry/fs/inotify/queue.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/fs/inotify/inotify.h"

struct queued_event {
	struct list_node link;
	size_t size;
	_Alignas(struct inotify_event) char bytes[]; // as the workload reads it
};

static const struct inotify_event overflow_event = {.wd = -1, .mask = IN_Q_OVERFLOW};

void event_queue_overflow(struct event_queue *queue)
{
	if (queue->overflowed)
		return;
	queue->overflowed = true;
	queue->before_overflow = queue->count;
	queue->bytes += sizeof overflow_event;
	wait_queue_wake(&queue->readers, POLLIN | POLLRDNORM);
}

static struct queued_event *encode(int watch, const struct watch_event *event)
{
	struct inotify_event header = {.wd = watch, .mask = event->mask, .cookie = event->cookie};
	header.len = event->name.length ? (uint32_t)align_up(event->name.length + 1, sizeof header) : 0;
	struct queued_event *queued = mem_alloc(sizeof *queued + sizeof header + header.len);
	if (!queued)
		return NULL;
	queued->size = sizeof header + header.len;
	memcpy(queued->bytes, &header, sizeof header);
	if (header.len)
		memcpy(queued->bytes + sizeof header, event->name.text, event->name.length);
	return queued;
}

static bool repeats_last(const struct event_queue *queue, const struct queued_event *event)
{
	const struct queued_event *last = list_last(&queue->events, struct queued_event, link);
	if (queue->overflowed && queue->before_overflow == queue->count)
		return false;
	return last && last->size == event->size && memcmp(last->bytes, event->bytes, event->size) == 0;
}

void event_queue_add(struct event_queue *queue, int watch, const struct watch_event *event)
{
	struct queued_event *queued = queue->count < INOTIFY_MAX_QUEUED_EVENTS ? encode(watch, event) : NULL;
	if (!queued) {
		event_queue_overflow(queue);
	} else if (repeats_last(queue, queued)) {
		mem_free(queued);
	} else {
		list_append(&queue->events, &queued->link);
		queue->count++;
		queue->bytes += queued->size;
		wait_queue_wake(&queue->readers, POLLIN | POLLRDNORM);
	}
}

static long put_whole(struct event_queue *queue, struct io *io, const void *event, size_t size)
{
	if (io_left(io) < size)
		return -EINVAL;
	if (io_put(io, event, size) != (long)size)
		return -EFAULT;
	queue->bytes -= size;
	return (long)size;
}

static long read_one(struct event_queue *queue, struct io *io)
{
	if (queue->overflowed && !queue->before_overflow) {
		long size = put_whole(queue, io, &overflow_event, sizeof overflow_event);
		queue->overflowed = size < 0;
		return size;
	}
	struct queued_event *first = list_first(&queue->events, struct queued_event, link);
	long size = first ? put_whole(queue, io, first->bytes, first->size) : -EAGAIN;
	if (!first || size < 0)
		return size;
	list_remove(&first->link);
	mem_free(first);
	queue->count--;
	queue->before_overflow -= queue->overflowed;
	return size;
}

long event_queue_read(struct event_queue *queue, struct io *io)
{
	long total = 0;
	long size;
	while ((size = read_one(queue, io)) > 0)
		total += size;
	return total ? total : size;
}

void event_queue_free(struct event_queue *queue)
{
	list_for_each_safe(event, &queue->events, struct queued_event, link)
		mem_free(event);
}
