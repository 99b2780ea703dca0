// What the scheduler's files share.
#pragma once

#include "platform/sched/patience.h"
#include "platform/sched/sched.h"

// A suspended flow of control: a fiber, or the loop of a thread that is running one.
struct coroutine {
	void *stack_pointer;
	const void *stack;
	size_t stack_size;
};

enum fiber_state {
	FIBER_READY,
	FIBER_RUNNING,
	FIBER_SLEEPING,
	FIBER_PARKED,
	FIBER_FINISHED,
};

struct fiber {
	struct coroutine coroutine;
	enum fiber_state state;
	bool woken;
	struct list_node link;
	struct alarm timeout;
	struct fiber_account account;
	_Atomic uint32_t *blocking_flag;
	void (*body)(void *);
	void *argument;
};

// A CPU's doorbell and its workers. All but one of those are idle, or inside a slow host call.
struct station {
	struct doorbell *bell;
	int cpu;
	unsigned workers, idle;
	unsigned yielding;           // workers that will look for work as soon as they have the CPU again
	_Atomic bool is_nudged;      // the polling worker has fibers to run
	struct list offering, ready; // fibers that stay on this CPU: before the next yield, and after it
};

struct thread {
	struct coroutine coroutine;
	struct station *station; // NULL for the home thread
	struct fiber *fiber;
	_Atomic uint32_t *wakes[16];
	size_t wake_count;
	bool may_linger;
};

// ---- fiber.c
struct thread *thread_self(void);
void thread_adopt(struct thread *thread);
// Runs one fiber that this thread may run, until it sleeps. False if there is none.
bool thread_run_fiber(struct thread *thread);
bool fibers_wait_for_worker(const struct station *station);
// Makes the fibers that have offered the CPU ready again.
void fibers_end_offers(struct station *station);
// Sleeps until this fiber runs on a worker.
void fiber_leave_home(void);

// ---- lock.c
void kernel_lock(void);
// Also delivers the thread's delayed wake-ups.
void kernel_unlock(struct thread *thread);
void futex_wait_shared(_Atomic uint32_t *word, uint32_t expected);
void futex_wake_shared(_Atomic uint32_t *word);

// ---- worker.c
struct doorbells *doorbells(void);
void workers_setup(void);
// The station of this CPU, or of another if that cannot be staffed.
struct station *station_on(uint32_t cpu);
// A staffed station on another CPU, or NULL.
struct station *station_elsewhere(const struct station *other_than);
unsigned station_count(void);
void station_ring(struct station *station);

// ---- polling.c
// Called by a worker that has run out of work, with the lock held. True if it spun and may have work again.
bool polling_take_turn(struct thread *thread);

// ---- home.c
void home_ring(void);
void home_reset_timer(nanos deadline);

// ---- alarm.c
// Rings the alarms that are due and returns the next deadline.
nanos alarms_ring(void);

// ---- switch_x86_64.S
void stack_switch(void **save, void *resume);
// Lays out a new stack so that the first switch to the result calls `entry`.
void *stack_prepare(void *top, void (*entry)(void));
