// While calls come thick and fast and a CPU is idle, that CPU's worker spins on its doorbell and stubs ring
// it instead of their own: a call then costs no context switch. Polling stops as soon as anything else wants
// the CPU.
#include <sched.h>

#include "platform/sched/internal.h"

#define GIVE_UP_TICKS (150 * TICKS_PER_MICROSECOND)
#define OFFER_CPU_TICKS (20 * TICKS_PER_MICROSECOND)

static struct station *poller;
static bool announced;
static struct patience patience;
static int running_contexts;

static bool cpu_to_spare(void)
{
	return running_contexts < (int)station_count();
}

void sched_count_running(int change)
{
	running_contexts += change;
}

void sched_suggest_polling(void)
{
	struct station *here = thread_self()->station;
	if (poller || !here || running_contexts + 1 >= (int)station_count() ||
	    !patience_allows(&patience, cpu_ticks()))
		return;
	poller = station_elsewhere(here);
	if (poller)
		station_ring(poller);
}

static void stop_polling(void)
{
	atomic_store(&doorbells()->polled, 0);
	poller = NULL;
	announced = false;
}

enum outcome {
	RUNG,
	QUIET,
	CPU_WANTED
};

static enum outcome spin(struct doorbell *bell)
{
	uint64_t start = cpu_ticks(), offered = start;
	while (!atomic_load_explicit(&bell->groups, memory_order_relaxed)) {
		uint64_t now = cpu_ticks();
		if (now - start > GIVE_UP_TICKS)
			return QUIET;
		if (now - offered > OFFER_CPU_TICKS) {
			sched_yield();
			offered = cpu_ticks();
			if (offered - now > SETBACK_TICKS)
				return CPU_WANTED;
		}
		cpu_relax();
	}
	return RUNG;
}

bool polling_take_turn(struct thread *thread)
{
	struct station *station = thread->station;
	if (poller != station)
		return false;
	// A stub withdraws the announcement when it had to wait for us, or finds itself on our CPU.
	if ((announced && !atomic_load(&doorbells()->polled)) || !cpu_to_spare()) {
		stop_polling();
		return false;
	}
	if (!announced) {
		atomic_store(&doorbells()->displaced, 0);
		atomic_store(&doorbells()->polled, 1 + (uint32_t)station->cpu % DOORBELL_COUNT);
	}
	announced = true;
	atomic_store(&station->bell->attended, 1);

	kernel_unlock(thread);
	enum outcome outcome = spin(station->bell);
	kernel_lock();
	patience.successes += outcome == RUNG;
	if (outcome == CPU_WANTED && !atomic_load(&doorbells()->displaced))
		patience_setback(&patience, cpu_ticks());
	if (outcome != RUNG && poller == station)
		stop_polling();
	return true;
}
