// Workers: threads pinned to a CPU, started on demand, that answer its doorbell and run fibers.
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "base/thread.h"
#include "platform/debug/crash.h"
#include "platform/sched/internal.h"

enum {
	MAX_WORKERS = 1024,
	WORKER_STACK_SIZE = 128 * KIB,
	// A busy worker drops the lock this often, so that alarms ring and woken stubs run.
	FIBERS_PER_TURN = 8,
	LINGERING_YIELDS = 2,
	ATTENDED_BY_ANOTHER = 2,
};

static struct doorbells *bells;
static int bells_fd = -1;
static void (*slot_rung)(uint32_t slot);
static struct station stations[DOORBELL_COUNT];
static struct station *first_station;
static cpu_set_t allowed_cpus;
static unsigned allowed_count, worker_count;

int doorbells_descriptor(void)
{
	if (bells_fd >= 0)
		return bells_fd;
	void *memory;
	int fd = host_share_memory("doorbells", sizeof *bells, &memory);
	if (fd < 0)
		return fd;
	bells = memory;
	bells_fd = fd;
	return fd;
}

struct doorbells *doorbells(void)
{
	return bells;
}

void doorbells_listen(void (*rung)(uint32_t slot))
{
	slot_rung = rung;
}

void doorbells_await_ring(nanos timeout)
{
	struct doorbell *bell = &bells->bell[0]; // the fallback, so far
	struct timespec limit = nanos_to_timespec(timeout);
	syscall(SYS_futex, &bell->attended, FUTEX_WAIT, 0, &limit);
}

void doorbells_mend(void)
{
	for (struct station *station = stations; station < stations + DOORBELL_COUNT; station++)
		if (station->workers && station->idle == station->workers &&
		    atomic_load(&station->bell->attended))
			sched_wake_later(&station->bell->attended);
}

static void collect_marks(struct doorbell *bell)
{
	if (!atomic_load_explicit(&bell->groups, memory_order_relaxed))
		return;
	for (uint64_t groups = atomic_exchange(&bell->groups, 0); groups; groups &= groups - 1) {
		uint32_t first = (uint32_t)__builtin_ctzll(groups) * DOORBELL_WORDS_PER_GROUP;
		for (uint32_t word = first; word < first + DOORBELL_WORDS_PER_GROUP; word++) {
			uint64_t marks =
				atomic_load(&bell->marks[word]) ? atomic_exchange(&bell->marks[word], 0) : 0;
			for (; marks && slot_rung; marks &= marks - 1)
				slot_rung(word * 64 + (uint32_t)__builtin_ctzll(marks));
		}
	}
}

static void sleep_until_rung(struct thread *thread)
{
	struct station *station = thread->station;
	struct doorbell *bell = station->bell;
	station->idle++;
	if (!list_is_empty(&station->offering))
		atomic_store(&station->is_nudged, true);
	// If the bell is left and rung before we sleep, it no longer has this value.
	uint32_t state = station->yielding ? ATTENDED_BY_ANOTHER : 0;
	atomic_store(&bell->attended, state);
	kernel_unlock(thread);
	if (state || !atomic_load(&bell->groups))
		futex_wait_shared(&bell->attended, state);
	kernel_lock();
	station->idle--;
}

// A stub that was awake for its answer will yield back with its next call, which is half the price of a
// futex. One worker on a CPU is enough for that; two would yield to each other.
static bool linger(struct thread *thread)
{
	struct station *station = thread->station;
	struct doorbell *bell = station->bell;
	bool is_offered = !list_is_empty(&station->offering);
	bool is_worthwhile = (thread->may_linger || is_offered) && !station->yielding;
	thread->may_linger &= is_offered && is_worthwhile;
	if (!is_worthwhile)
		return false;
	station->yielding++;
	atomic_store(&bell->attended, 1);
	kernel_unlock(thread);
	for (int yields = is_offered ? 1 : LINGERING_YIELDS; yields && !atomic_load(&bell->groups); yields--)
		sched_yield();
	kernel_lock();
	station->yielding--;
	fibers_end_offers(station);
	return true;
}

void sched_expect_call(uint32_t cpu)
{
	struct thread *thread = thread_self();
	thread->may_linger |= thread->station && (uint32_t)thread->station->cpu == cpu;
}

static void *work(void *argument)
{
	struct station *station = argument;
	struct thread thread = {.station = station};
	thread_adopt(&thread);
	crash_handler_prepare_thread();
	thread_pin(station->cpu);

	kernel_lock();
	station->idle--;
	for (unsigned turn = 1;; turn++) {
		collect_marks(station->bell);
		if (!thread_run_fiber(&thread)) {
			bool has_polled = list_is_empty(&station->offering) && polling_take_turn(&thread);
			if (!has_polled && !linger(&thread))
				sleep_until_rung(&thread);
			turn = 0;
		} else if (turn % FIBERS_PER_TURN == 0) {
			kernel_unlock(&thread);
			kernel_lock();
			fibers_end_offers(station);
		}
	}
	return NULL;
}

static void add_worker(struct station *station)
{
	pthread_attr_t attributes;
	if (worker_count == MAX_WORKERS || pthread_attr_init(&attributes))
		return;
	pthread_attr_setstacksize(&attributes, WORKER_STACK_SIZE);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_t thread;
	if (pthread_create(&thread, &attributes, work, station) == 0) {
		worker_count++;
		station->workers++;
		station->idle++;
		atomic_store(&station->bell->staffed, 1);
	}
	pthread_attr_destroy(&attributes);
}

// NULL if the CPU is not ours to use or no thread can be had.
static struct station *staffed_station(uint32_t cpu)
{
	struct station *station = &stations[cpu % DOORBELL_COUNT];
	if (!station->workers && cpu < CPU_SETSIZE && CPU_ISSET(cpu, &allowed_cpus)) {
		station->bell = &bells->bell[cpu % DOORBELL_COUNT];
		station->cpu = (int)cpu;
		add_worker(station);
	}
	return station->workers ? station : NULL;
}

void sched_staff_cpu(uint32_t cpu)
{
	staffed_station(cpu);
}

struct station *station_on(uint32_t cpu)
{
	struct station *station = staffed_station(cpu);
	return station ? station : first_station;
}

struct station *station_elsewhere(const struct station *other_than)
{
	for (uint32_t step = 1; step < CPU_SETSIZE; step++) {
		uint32_t cpu = ((uint32_t)other_than->cpu + step) % CPU_SETSIZE;
		struct station *station = CPU_ISSET(cpu, &allowed_cpus) ? staffed_station(cpu) : NULL;
		if (station && station != other_than)
			return station;
	}
	return NULL;
}

unsigned station_count(void)
{
	return allowed_count;
}

void station_ring(struct station *station)
{
	atomic_store_explicit(&station->is_nudged, true, memory_order_relaxed);
	if (doorbell_needs_wake(station->bell))
		sched_wake_later(&station->bell->attended);
}

void workers_setup(void)
{
	int error = doorbells_descriptor();
	if (error < 0)
		give_up("cannot make the doorbells: %s", strerror(-error));
	uint32_t cpu = cpu_number() % CPU_SETSIZE;
	sched_getaffinity(0, sizeof allowed_cpus, &allowed_cpus);
	CPU_SET(cpu, &allowed_cpus);
	allowed_count = (unsigned)CPU_COUNT(&allowed_cpus);
	first_station = staffed_station(cpu);
	if (!first_station) {
		log_error("cannot start a thread; the user may have reached the limit on processes (ulimit "
			  "-u)");
		_exit(CRASH_EXIT_STATUS);
	}
	atomic_store(&bells->fallback, cpu % DOORBELL_COUNT);
}

// The doorbell is left unattended with an idle worker behind it, who is woken only if something turns up.
void host_call_begin(void)
{
	fiber_leave_home();
	struct thread *thread = thread_self();
	struct station *station = thread->station;
	if (!station->idle)
		add_worker(station);
	if (!station->yielding)
		atomic_store(&station->bell->attended, 0);
	if (fibers_wait_for_worker(station) || atomic_load(&station->bell->groups))
		station_ring(station);
	kernel_unlock(thread);
}

void host_wake_begin(void)
{
	fiber_leave_home();
	kernel_unlock(thread_self());
}

void host_call_end(void)
{
	kernel_lock();
	// Or the stub's next call, if it is quick, would wake a second worker for nothing.
	atomic_store_explicit(&thread_self()->station->bell->attended, 1, memory_order_relaxed);
}
