#include "gofer/net/loop.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/timerfd.h>

#include "base/host.h"
#include "platform/debug/crash.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int epoll_fd = -1;
static struct list timers; // the earliest first
static struct loop_watch clock_watch;

// Setting it also takes back an expiry that has not been read.
static void set_clock(void)
{
	const struct loop_timer *first = list_first(&timers, struct loop_timer, link);
	struct itimerspec when = {.it_value = nanos_to_timespec(first ? first->deadline : 0)};
	timerfd_settime(clock_watch.fd, TFD_TIMER_ABSTIME, &when, NULL);
}

static void ring_first(struct loop_watch *watch, uint32_t events)
{
	struct loop_timer *first = list_first(&timers, struct loop_timer, link);
	if (first && first->deadline <= clock_now()) {
		list_remove(&first->link);
		first->ring(first);
	}
	set_clock();
}

void loop_timer_set(struct loop_timer *timer, nanos deadline)
{
	if (list_is_linked(&timer->link) && timer->deadline == deadline)
		return;
	list_remove(&timer->link);
	timer->deadline = deadline;
	if (deadline == NEVER)
		return;
	// Most deadlines are later than all before them.
	struct list_node *before = timers.last;
	while (before && list_item(before, struct loop_timer, link)->deadline > deadline)
		before = before->previous;
	list_insert_before(&timers, before ? before->next : timers.first, &timer->link);
	if (!before)
		set_clock();
}

static void *run_loop(void *unused)
{
	crash_handler_prepare_thread();
	for (;;) {
		if (poll(&(struct pollfd){.fd = epoll_fd, .events = POLLIN}, 1, -1) < 0)
			continue;
		// Fetched singly and under the lock, an event never names a watch that has been freed.
		loop_lock();
		struct epoll_event event;
		if (epoll_wait(epoll_fd, &event, 1, 0) == 1) {
			struct loop_watch *watch = event.data.ptr;
			watch->ready(watch, event.events);
		}
		loop_unlock();
	}
	return NULL;
}

int loop_start(void)
{
	epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	clock_watch = (struct loop_watch){timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), ring_first};
	if (epoll_fd < 0 || clock_watch.fd < 0)
		return host_error();
	int error = loop_watch_set(&clock_watch, EPOLLIN);
	pthread_t thread;
	return error ? error : -pthread_create(&thread, NULL, run_loop, NULL);
}

void loop_lock(void)
{
	pthread_mutex_lock(&lock);
}

void loop_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

void loop_sleep(nanos deadline)
{
	struct timespec until = nanos_to_timespec(deadline);
	pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &until);
}

void loop_wake_all(void)
{
	pthread_cond_broadcast(&changed);
}

int loop_watch_set(struct loop_watch *watch, uint32_t events)
{
	struct epoll_event event = {.events = events, .data.ptr = watch};
	long result = host_result(epoll_ctl(epoll_fd, EPOLL_CTL_MOD, watch->fd, &event));
	if (result == -ENOENT)
		result = host_result(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, watch->fd, &event));
	return (int)result;
}

void loop_watch_stop(struct loop_watch *watch)
{
	if (watch->fd >= 0)
		epoll_ctl(epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
}
