// Fibers: their stacks, the queues of ready ones, and the ways they sleep.
#include <sys/mman.h>

#include "base/log.h"
#include "platform/sched/internal.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define __sanitizer_start_switch_fiber(save, stack, size) ((void)(save))
#define __sanitizer_finish_switch_fiber(save, stack, size) ((void)(save))
#define __asan_unpoison_memory_region(start, size) ((void)0)
#endif

enum {
	GUARD_SIZE = 64 * KIB,
	MAPPING_SIZE = GUARD_SIZE + FIBER_STACK_SIZE,
	MAX_SPARE_FIBERS = 8,
};

static struct list ready_anywhere, ready_at_home, ready_for_worker;
static struct list spare_fibers;
static unsigned spare_count;
static _Thread_local struct thread *this_thread;

// Out of line, so that no caller keeps the variable's address across a switch.
__attribute__((noinline)) struct thread *thread_self(void)
{
	__asm__ volatile("" ::: "memory");
	return this_thread;
}

void thread_adopt(struct thread *thread)
{
	this_thread = thread;
}

struct fiber *fiber_self(void)
{
	struct thread *thread = thread_self();
	return thread ? thread->fiber : NULL;
}

int fiber_cpu(void)
{
	struct thread *thread = thread_self();
	if (!thread)
		return -1;
	// A fiber at home moves to this CPU's worker as soon as it calls out.
	return thread->station ? thread->station->cpu : (int)cpu_number();
}

static void arrive_in_fiber(void *sanitizer_state)
{
	__sanitizer_finish_switch_fiber(sanitizer_state, &thread_self()->coroutine.stack,
					&thread_self()->coroutine.stack_size);
}

static void suspend(enum fiber_state state)
{
	struct thread *thread = thread_self();
	struct fiber *fiber = thread->fiber;
	ASSERT(fiber);
	fiber->state = state;
	void *sanitizer_state = NULL;
	__sanitizer_start_switch_fiber(state == FIBER_FINISHED ? NULL : &sanitizer_state,
				       thread->coroutine.stack, thread->coroutine.stack_size);
	stack_switch(&fiber->coroutine.stack_pointer, thread->coroutine.stack_pointer);
	arrive_in_fiber(sanitizer_state);
}

static void fiber_entry(void)
{
	arrive_in_fiber(NULL);
	struct fiber *fiber = fiber_self();
	fiber->body(fiber->argument);
	suspend(FIBER_FINISHED);
}

static void make_ready(struct fiber *fiber)
{
	fiber->state = FIBER_READY;
	list_append(&ready_anywhere, &fiber->link);
}

static void time_out(struct alarm *alarm)
{
	struct fiber *fiber = container_of(alarm, struct fiber, timeout);
	if (fiber->state == FIBER_SLEEPING)
		make_ready(fiber);
}

// The fiber's own record lies at the top of its stack mapping.
static struct fiber *allocate_fiber(void)
{
	struct fiber *fiber = list_first(&spare_fibers, struct fiber, link);
	if (fiber) {
		list_remove(&fiber->link);
		spare_count--;
		return fiber;
	}
	char *mapping =
		mmap(NULL, MAPPING_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (mapping == MAP_FAILED)
		return NULL;
	if (mprotect(mapping + GUARD_SIZE, FIBER_STACK_SIZE, PROT_READ | PROT_WRITE)) {
		munmap(mapping, MAPPING_SIZE);
		return NULL;
	}
	return (struct fiber *)(mapping + MAPPING_SIZE - align_up(sizeof *fiber, 64));
}

static char *stack_of(struct fiber *fiber)
{
	return (char *)fiber + align_up(sizeof *fiber, 64) - FIBER_STACK_SIZE;
}

static void free_fiber(struct fiber *fiber)
{
	__asan_unpoison_memory_region(stack_of(fiber), FIBER_STACK_SIZE);
	if (spare_count == MAX_SPARE_FIBERS) {
		munmap(stack_of(fiber) - GUARD_SIZE, MAPPING_SIZE);
		return;
	}
	list_prepend(&spare_fibers, &fiber->link);
	spare_count++;
}

struct fiber *fiber_start(void (*body)(void *), void *argument)
{
	struct fiber *fiber = allocate_fiber();
	if (!fiber)
		return NULL;
	*fiber = (struct fiber){
		.coroutine = {stack_prepare(fiber, fiber_entry), stack_of(fiber), FIBER_STACK_SIZE},
		.timeout.ring = time_out,
		.body = body,
		.argument = argument,
	};
	make_ready(fiber);
	return fiber;
}

bool thread_run_fiber(struct thread *thread)
{
	struct list *own = thread->station ? &ready_for_worker : &ready_at_home;
	if (thread->station && !list_is_empty(&thread->station->ready))
		own = &thread->station->ready;
	struct fiber *fiber = list_first(list_is_empty(own) ? &ready_anywhere : own, struct fiber, link);
	if (!fiber)
		return false;
	list_remove(&fiber->link);
	fiber->state = FIBER_RUNNING;
	thread->fiber = fiber;

	void *sanitizer_state = NULL;
	__sanitizer_start_switch_fiber(&sanitizer_state, fiber->coroutine.stack, fiber->coroutine.stack_size);
	stack_switch(&thread->coroutine.stack_pointer, fiber->coroutine.stack_pointer);
	__sanitizer_finish_switch_fiber(sanitizer_state, NULL, NULL);

	thread->fiber = NULL;
	if (fiber->state == FIBER_FINISHED)
		free_fiber(fiber);
	return true;
}

bool fibers_wait_for_worker(const struct station *station)
{
	return !list_is_empty(&ready_anywhere) || !list_is_empty(&ready_for_worker) ||
	       !list_is_empty(&station->ready) || !list_is_empty(&station->offering);
}

void fibers_end_offers(struct station *station)
{
	for (struct list_node *link; (link = station->offering.first);) {
		list_remove(link);
		list_append(&station->ready, link);
	}
}

static void requeue(struct list *queue)
{
	list_append(queue, &fiber_self()->link);
	suspend(FIBER_READY);
}

void fiber_yield(void)
{
	requeue(&ready_anywhere);
}

void fiber_go_home(void)
{
	if (!thread_self()->station)
		return;
	home_ring();
	requeue(&ready_at_home);
}

void fiber_leave_home(void)
{
	if (thread_self()->station)
		return;
	station_ring(station_on(cpu_number()));
	requeue(&ready_for_worker);
}

bool fiber_is_at_home(void)
{
	return !thread_self()->station;
}

void fiber_go_to_cpu(int cpu)
{
	struct station *station = station_on((uint32_t)cpu);
	if (station == thread_self()->station)
		return;
	station_ring(station);
	requeue(&station->ready);
}

void fiber_offer_cpu(void)
{
	fiber_leave_home();
	requeue(&thread_self()->station->offering);
}

struct fiber_account *fiber_account(void)
{
	return &fiber_self()->account;
}

bool fiber_sleep(nanos deadline)
{
	struct fiber *fiber = fiber_self();
	nanos start = clock_now();
	if (!fiber->woken && deadline > start) {
		if (fiber->blocking_flag)
			atomic_store_explicit(fiber->blocking_flag, 1, memory_order_relaxed);
		alarm_set(&fiber->timeout, deadline);
		suspend(FIBER_SLEEPING);
		alarm_cancel(&fiber->timeout);
		fiber->account.asleep += clock_now() - start;
	}
	bool woken = fiber->woken;
	fiber->woken = false;
	return woken;
}

void fiber_wake(struct fiber *fiber)
{
	fiber->woken = true;
	if (fiber->state == FIBER_SLEEPING)
		make_ready(fiber);
}

void fiber_park(void)
{
	suspend(FIBER_PARKED);
}

void fiber_unpark(struct fiber *fiber)
{
	if (fiber->state == FIBER_PARKED)
		make_ready(fiber);
}

void fiber_report_blocking(struct fiber *fiber, _Atomic uint32_t *flag)
{
	fiber->blocking_flag = flag;
}

struct mutex_waiter {
	struct list_node link;
	struct fiber *fiber;
};

void fiber_mutex_lock(struct fiber_mutex *mutex)
{
	struct fiber *fiber = fiber_self();
	if (!mutex->owner) {
		mutex->owner = fiber;
		return;
	}
	ASSERT(mutex->owner != fiber);
	struct mutex_waiter waiter = {.fiber = fiber};
	list_append(&mutex->waiters, &waiter.link);
	while (mutex->owner != fiber)
		fiber_park();
	list_remove(&waiter.link);
}

void fiber_mutex_unlock(struct fiber_mutex *mutex)
{
	ASSERT(mutex->owner == fiber_self());
	struct mutex_waiter *next = list_first(&mutex->waiters, struct mutex_waiter, link);
	mutex->owner = next ? next->fiber : NULL;
	if (next)
		fiber_unpark(next->fiber);
}
