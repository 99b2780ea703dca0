// The events that wait to be read from one inotify instance. A zeroed queue is empty.
#pragma once

#include "sentry/mm/io.h"
#include "sentry/task/wait.h"
#include "sentry/vfs/watch.h"

struct event_queue {
	struct list events;
	size_t count, bytes;
	size_t before_overflow; // while `overflowed`: how many events are to be read before that is told
	bool overflowed;
	struct wait_queue readers;
};

// Cannot fail: without room or memory, the reader gets IN_Q_OVERFLOW. An event equal to the last is dropped.
void event_queue_add(struct event_queue *queue, int watch, const struct watch_event *event);
void event_queue_overflow(struct event_queue *queue);
// Whole events only: -EAGAIN if there is none, and -EINVAL if the first does not fit.
MUST_CHECK long event_queue_read(struct event_queue *queue, struct io *io);
void event_queue_free(struct event_queue *queue);
