#include "gofer/net/loop.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>

#include "base/host.h"
#include "platform/debug/crash.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int epoll_fd = -1;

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
	if (epoll_fd < 0)
		return host_error();
	pthread_t thread;
	return -pthread_create(&thread, NULL, run_loop, NULL);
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
