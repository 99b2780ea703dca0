// The home thread: one epoll set over the host descriptors being watched and a timer for the next alarm.
#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/log.h"
#include "platform/sched/internal.h"

enum {
	FIBERS_PER_TURN = 16
};

static int epoll_fd = -1;
static struct host_watch timer_watch, wake_watch;
static nanos timer_deadline = NEVER;
static bool asleep;

// Indexed by descriptor. An event names its watch by descriptor and generation, since the watch may have been
// stopped and freed between the event and our taking the lock.
static struct host_watch **watches;
static size_t watch_capacity;
static uint32_t last_generation;

static int reserve_watch(int fd)
{
	if ((size_t)fd < watch_capacity)
		return 0;
	size_t capacity = max_size(64, 2 * (size_t)fd);
	struct host_watch **grown = mem_resize(watches, capacity * sizeof(struct host_watch *));
	if (!grown)
		return -ENOMEM;
	memset(grown + watch_capacity, 0, (capacity - watch_capacity) * sizeof(struct host_watch *));
	watches = grown;
	watch_capacity = capacity;
	return 0;
}

int host_watch_start(struct host_watch *watch, int fd, uint32_t events)
{
	ASSERT(!watch->generation && fd >= 0);
	int error = reserve_watch(fd);
	if (error)
		return error;
	if (++last_generation == 0)
		last_generation = 1;
	struct epoll_event event = {events | EPOLLET,
				    {.u64 = (uint64_t)last_generation << 32 | (uint32_t)fd}};
	if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event))
		return host_error();
	watch->fd = fd;
	watch->generation = last_generation;
	watches[fd] = watch;
	return 0;
}

void host_watch_stop(struct host_watch *watch)
{
	if (!watch->generation)
		return;
	epoll_ctl(epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
	watches[watch->fd] = NULL;
	watch->generation = 0;
}

// The timer is only ever brought forward: most alarms are cancelled, and one early wake-up is cheaper than a
// host call for each.
void home_reset_timer(nanos deadline)
{
	if (deadline >= timer_deadline || !timer_watch.generation)
		return;
	timer_deadline = deadline;
	struct itimerspec setting = {.it_value = nanos_to_timespec(max_i64(deadline, 1))};
	timerfd_settime(timer_watch.fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

static void timer_expired(struct host_watch *watch, uint32_t events)
{
	timer_deadline = INT64_MIN; // alarms set meanwhile leave the timer alone
	nanos next = alarms_ring();
	timer_deadline = NEVER;
	home_reset_timer(next);
}

void home_ring(void)
{
	if (asleep)
		eventfd_write(wake_watch.fd, 1);
	asleep = false;
}

// Each write is an edge of its own, so the counter is never read.
static void rung(struct host_watch *watch, uint32_t events)
{
}

static void watch_own(struct host_watch *watch, int fd, void (*ready)(struct host_watch *, uint32_t))
{
	watch->ready = ready;
	int error = fd < 0 ? host_error() : host_watch_start(watch, fd, EPOLLIN);
	if (error)
		give_up("cannot start the scheduler: %s", strerror(-error));
}

static void await_events(struct thread *thread, bool may_sleep)
{
	struct epoll_event events[64];
	asleep = may_sleep;
	kernel_unlock(thread);
	int count = epoll_wait(epoll_fd, events, ARRAY_SIZE(events), may_sleep ? -1 : 0);
	kernel_lock();
	asleep = false;
	for (int i = 0; i < count; i++) {
		struct host_watch *watch = watches[(uint32_t)events[i].data.u64];
		if (watch && watch->generation == events[i].data.u64 >> 32)
			watch->ready(watch, events[i].events);
	}
}

void fiber_main(void (*body)(void *), void *argument)
{
	static struct thread home;
	thread_adopt(&home);
	// Under one lock, an arena for each thread would only cost memory.
	mallopt(M_ARENA_MAX, 1);
	kernel_lock();
	epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	watch_own(&timer_watch, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), timer_expired);
	watch_own(&wake_watch, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), rung);
	timer_expired(&timer_watch, 0);
	workers_setup();
	if (!fiber_start(body, argument))
		give_up("cannot start the first fiber");
	for (;;) {
		unsigned ran = 0;
		while (ran < FIBERS_PER_TURN && thread_run_fiber(&home))
			ran++;
		await_events(&home, ran < FIBERS_PER_TURN);
	}
}
