// The net gofer's event loop. One lock guards all of the gofer's state: the loop's thread holds it while it
// runs a callback, and a thread that answers the Sentry holds it but for loop_sleep.
#pragma once

#include <sys/epoll.h>

#include "base/clock.h"
#include "base/list.h"

// Starts the loop's thread. Nothing can be watched before that.
MUST_CHECK int loop_start(void);

void loop_lock(void);
void loop_unlock(void);
// Drops the lock until loop_wake_all or the deadline; the caller rechecks its condition.
void loop_sleep(nanos deadline);
void loop_wake_all(void);

struct loop_watch {
	int fd;
	void (*ready)(struct loop_watch *watch, uint32_t events);
};

// Starts or changes a watch. `events` are EPOLL* bits. With EPOLLET, setting it again repeats what is ready.
MUST_CHECK int loop_watch_set(struct loop_watch *watch, uint32_t events);
// No call comes after this, so the watch may be freed. It does not close the descriptor.
void loop_watch_stop(struct loop_watch *watch);

// Zero it and set `ring`. It rings once.
struct loop_timer {
	void (*ring)(struct loop_timer *timer);
	nanos deadline;
	struct list_node link;
};

// Replaces an earlier deadline. After NEVER no call comes, so the timer may be freed.
void loop_timer_set(struct loop_timer *timer, nanos deadline);
