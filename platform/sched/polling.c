// While calls come thick and fast and a CPU is idle, that CPU's worker spins on its doorbell and stubs ring
// it instead of their own: a call then costs no context switch. Polling stops as soon as anything else wants
// the CPU, and when calls are too few to be worth a CPU.
#include <sched.h>

#include "platform/sched/internal.h"

#define GIVE_UP_TICKS (150 * TICKS_PER_MICROSECOND)
#define OFFER_CPU_TICKS (20 * TICKS_PER_MICROSECOND)

// A polled call saves about a sixth of this, counting the stub's sleeps through calls to a gofer.
#define LONGEST_MEAN_GAP_TICKS (36 * TICKS_PER_MICROSECOND)
#define REVIEW_TICKS (3000 * TICKS_PER_MICROSECOND)
#define SHORTEST_REST_TICKS (500 * TICKS_PER_MICROSECOND)
#define LONGEST_REST_TICKS (32000 * TICKS_PER_MICROSECOND)

// What polling has cost and served since it was last reviewed.
static struct {
	uint64_t since, ticks, calls;
	uint64_t rest, rests_until;
} account;

static struct station *poller, *polled_for;
static bool announced;
static uint64_t suggested_at;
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
	uint64_t now = cpu_ticks();
	if (poller || !here || running_contexts + 1 >= (int)station_count() ||
	    !patience_allows(&patience, now) || now < account.rests_until)
		return;
	suggested_at = now;
	polled_for = here;
	poller = station_elsewhere(here);
	if (poller)
		station_ring(poller);
}

int fiber_spare_cpu(void)
{
	return announced && poller == thread_self()->station && !running_contexts ? polled_for->cpu : -1;
}

static void stop_polling(void)
{
	atomic_store(&doorbells()->polled, 0);
	poller = NULL;
	announced = false;
}

// False if polling has not paid. It then rests, twice as long on each repeat.
static bool review(bool was_rung)
{
	uint64_t now = cpu_ticks();
	account.ticks += now - account.since;
	account.since = now;
	account.calls += was_rung;
	if (account.ticks < REVIEW_TICKS)
		return true;
	bool has_paid = account.calls * LONGEST_MEAN_GAP_TICKS >= account.ticks;
	account.ticks = account.calls = 0;
	account.rest = has_paid ? account.rest / 4
				: min_size(2 * account.rest + SHORTEST_REST_TICKS, LONGEST_REST_TICKS);
	// One slow stretch is forgiven.
	if (has_paid || account.rest <= 2 * SHORTEST_REST_TICKS)
		return true;
	account.rests_until = now + account.rest;
	return false;
}

enum outcome {
	RUNG,
	QUIET,
	CPU_WANTED
};

static enum outcome spin(struct station *station)
{
	uint64_t start = cpu_ticks(), offered = start;
	while (!atomic_load_explicit(&station->bell->groups, memory_order_relaxed) &&
	       !atomic_load_explicit(&station->is_nudged, memory_order_relaxed)) {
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
	// Two workers on one CPU would each take the other for a neighbour.
	if (poller != station || station->yielding)
		return false;
	// A stub withdraws the announcement when it had to wait for us, or finds itself on our CPU.
	if ((announced && !atomic_load(&doorbells()->polled)) || !cpu_to_spare()) {
		stop_polling();
		return false;
	}
	// An idle CPU would have answered the call to poll sooner.
	if (!announced && cpu_ticks() - suggested_at > DELAY_TICKS) {
		patience_setback(&patience, cpu_ticks());
		stop_polling();
		return false;
	}
	if (!announced) {
		account.since = cpu_ticks();
		atomic_store(&doorbells()->displaced, 0);
		atomic_store(&doorbells()->polled, 1 + (uint32_t)station->cpu % DOORBELL_COUNT);
	}
	announced = true;
	atomic_store(&station->bell->attended, 1);

	atomic_store_explicit(&station->is_nudged, false, memory_order_relaxed);
	station->yielding++;
	kernel_unlock(thread);
	enum outcome outcome = spin(station);
	kernel_lock();
	station->yielding--;
	fibers_end_offers(station);
	patience.successes += outcome == RUNG;
	if (outcome == CPU_WANTED && !atomic_load(&doorbells()->displaced))
		patience_setback(&patience, cpu_ticks());
	if ((!review(outcome == RUNG) || outcome != RUNG) && poller == station)
		stop_polling();
	return true;
}
