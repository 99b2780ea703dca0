// Fibers under one kernel lock. Code in a fiber, an alarm or a watch runs with the lock held, so no other
// such code runs at the same time. The lock is dropped only inside the functions marked "Sleeps" and between
// host_call_begin and host_call_end. A fiber can come back on another thread: keep nothing thread-local
// across those points, and read errno only through base/host.h.
#pragma once

#include "base/clock.h"
#include "base/list.h"

struct fiber;

// The usable stack of a fiber. A guard page lies below it.
#define FIBER_STACK_SIZE (256 * KIB)

// Starts `body` once the caller sleeps. The fiber is freed when `body` returns. NULL if there is no memory.
MUST_CHECK struct fiber *fiber_start(void (*body)(void *), void *argument);
// Runs `body` as the first fiber and serves the rest. The process ends when one of them exits it.
_Noreturn void fiber_main(void (*body)(void *), void *argument);
// NULL in an alarm or a watch.
struct fiber *fiber_self(void);
// The host CPU that this fiber's worker is pinned to, or -1. Helpers on the same CPU are cheapest to wake.
int fiber_cpu(void);
// Another CPU, on which a stub only waits for this worker's answer, or -1.
int fiber_spare_cpu(void);

// What the calling fiber has waited for so far.
struct fiber_account {
	nanos asleep;         // in fiber_sleep
	uint64_t round_trips; // to a gofer; counted by whoever makes them
};

struct fiber_account *fiber_account(void);

// Sleeps until woken (true) or until the deadline (false). A wake-up that comes while the fiber is not in
// here is kept for its next call, so callers recheck their condition in a loop.
bool fiber_sleep(nanos deadline);
void fiber_wake(struct fiber *fiber);
// Sleeps, only to let other fibers run: for long loops.
void fiber_yield(void);

// Brackets host calls that may be slow; other fibers run meanwhile. In between, touch only what no other
// fiber can reach or free. Cheap when nothing else wants to run. Only in a fiber.
void host_call_begin(void);
void host_call_end(void);

// Keeps other fibers out of something across points where the kernel lock is dropped. Zeroed means free.
struct fiber_mutex {
	struct fiber *owner;
	struct list waiters;
};

// Sleeps, uninterruptibly.
void fiber_mutex_lock(struct fiber_mutex *mutex);
void fiber_mutex_unlock(struct fiber_mutex *mutex);

// A call at a deadline. Zero it and set `ring`, which must not sleep. Setting one cannot fail.
struct alarm {
	void (*ring)(struct alarm *alarm);
	nanos deadline;
	bool armed;
	struct alarm *child, *sibling, *previous; // its place in the heap
};

// Replaces an earlier deadline; NEVER cancels.
void alarm_set(struct alarm *alarm, nanos deadline);
void alarm_cancel(struct alarm *alarm);

// A call whenever a host descriptor becomes ready, edge-triggered. Zero it and set `ready`, which must not
// sleep.
struct host_watch {
	void (*ready)(struct host_watch *watch, uint32_t events);
	int fd;
	uint32_t generation; // 0 while stopped
};

// `events` are EPOLL* bits. One watch for each descriptor. -EPERM for one that is always ready, such as a
// file.
MUST_CHECK int host_watch_start(struct host_watch *watch, int fd, uint32_t events);
// No call comes after this. Stop a watch before closing its descriptor. Does nothing to a stopped one.
void host_watch_stop(struct host_watch *watch);
