// Giving the Sentry the turn and waiting for it to come back: spin if a worker polls from another CPU, else
// yield to the one on this CPU, and sleep when the answer is slow.
#include <linux/futex.h>
#include <sys/syscall.h>

#include "platform/stub/stub.h"

#define UNDISTURBED_TICKS (6 * TICKS_PER_MICROSECOND)
#define SPIN_TICKS (25 * TICKS_PER_MICROSECOND)
#define YIELD_TICKS (300 * TICKS_PER_MICROSECOND)
#define POLLED_YIELD_TICKS (1500 * TICKS_PER_MICROSECOND)
#define SHARING_TICKS (60 * TICKS_PER_MICROSECOND)
#define STEP_ASIDE_GAP_TICKS (400 * TICKS_PER_MICROSECOND)
#define BLOCKED_TICKS (20 * TICKS_PER_MICROSECOND)

enum {
	MAX_POLLED_YIELDS = 4096,
	YIELDS_IN_A_SLICE = 16,
	// The worker is on this CPU, so more would show that the host does not pass the CPU on.
	MAX_NEARBY_YIELDS = 6,
	MAX_VAIN_STEPS = 6,
};

static void futex(_Atomic uint32_t *word, int operation, uint32_t value)
{
	stub_host_call(&(struct host_call){SYS_futex, {(uint64_t)word, (uint64_t)operation, value}});
}

static void ring(struct doorbell *bell, uint32_t slot)
{
	doorbell_mark(bell, slot);
	if (doorbell_needs_wake(bell))
		futex(&bell->attended, FUTEX_WAKE, 1);
}

static void ring_cpu(uint32_t cpu, uint32_t slot)
{
	struct doorbell *bell = &stub_doorbells()->bell[cpu % DOORBELL_COUNT];
	if (!atomic_load_explicit(&bell->staffed, memory_order_relaxed))
		bell = &stub_doorbells()->bell[atomic_load(&stub_doorbells()->fallback) % DOORBELL_COUNT];
	ring(bell, slot);
}

void ring_nearby(uint32_t slot)
{
	ring_cpu(cpu_number(), slot);
}

static bool answered(struct mailbox *mailbox)
{
	return atomic_load_explicit(&mailbox->turn, memory_order_acquire) == TURN_STUB;
}

// False if the poller never took the event.
static bool spin_for_poller(struct mailbox *mailbox, uint64_t start)
{
	while (!answered(mailbox)) {
		uint64_t waited = cpu_ticks() - start;
		if (waited > SPIN_TICKS)
			return mailbox->taken;
		// A look at any other line takes that from the Sentry.
		if (waited > UNDISTURBED_TICKS && mailbox->blocked)
			return true;
		cpu_relax();
	}
	cpu_claim_line(&mailbox->taken);
	__builtin_prefetch(mailbox->writes);
	return true;
}

static bool ask_poller(struct mailbox *mailbox, uint32_t cpu, uint64_t start)
{
	uint32_t polled = atomic_load_explicit(&stub_doorbells()->polled, memory_order_relaxed);
	if (!polled)
		return false;
	if ((polled - 1) % DOORBELL_COUNT != cpu % DOORBELL_COUNT) {
		ring(&stub_doorbells()->bell[(polled - 1) % DOORBELL_COUNT], mailbox->slot);
		if (spin_for_poller(mailbox, start))
			return true;
	} else {
		atomic_store(&stub_doorbells()->displaced, 1);
	}
	atomic_store(&stub_doorbells()->polled, 0);
	return false;
}

// Time that the Sentry spent on our call was not lost, and other stubs that make calls hand the CPU back
// soon.
static bool lost_to_neighbour(struct mailbox *mailbox, uint64_t now, uint64_t away, uint32_t other_calls)
{
	uint64_t served = 0;
	if (mailbox->taken && !mailbox->blocked)
		served = (answered(mailbox) ? mailbox->answered_at : now) - mailbox->taken_at;
	return away > served + SETBACK_TICKS * (1 + other_calls);
}

// After a good run of yields it was only the end of our time slice, which sleeping would not put off.
static void note_loss(struct patience *patience, uint64_t now)
{
	if (patience->successes < YIELDS_IN_A_SLICE)
		patience_setback(patience, now);
	else
		patience->pause = patience->successes = 0;
}

static void yield_for_answer(struct mailbox *mailbox, const struct doorbell *bell, uint64_t start,
			     bool is_polled)
{
	int most = is_polled ? MAX_POLLED_YIELDS : MAX_NEARBY_YIELDS;
	uint64_t longest = is_polled ? POLLED_YIELD_TICKS : YIELD_TICKS;
	uint64_t now = cpu_ticks();
	if (!patience_allows(&mailbox->patience, now))
		return;
	mailbox->patience.successes++;
	for (int yields = 0; yields < most && !answered(mailbox); yields++) {
		if (now - start > (mailbox->blocked ? BLOCKED_TICKS : longest))
			return;
		uint64_t before = now;
		uint32_t calls = bell->calls;
		stub_host_call(&(struct host_call){.number = SYS_sched_yield});
		now = cpu_ticks();
		if (lost_to_neighbour(mailbox, now, now - before, bell->calls - calls))
			note_loss(&mailbox->patience, now);
	}
}

static void sleep_for_answer(struct mailbox *mailbox)
{
	while (!answered(mailbox)) {
		uint32_t expected = TURN_SENTRY;
		atomic_compare_exchange_strong(&mailbox->turn, &expected, TURN_SENTRY_STUB_ASLEEP);
		if (expected != TURN_STUB)
			futex(&mailbox->turn, FUTEX_WAIT, TURN_SENTRY_STUB_ASLEEP);
	}
}

// Linux looks for an idle CPU only for a task that wakes, so two stubs that keep yielding on one CPU would
// stay there. One that has had to share it sleeps through a call now and then, and ever less often while that
// moves it nowhere.
static bool steps_aside(struct mailbox *mailbox, uint64_t now)
{
	uint64_t gap = STEP_ASIDE_GAP_TICKS << mailbox->vain_steps;
	if (!mailbox->shares_cpu || now - mailbox->stepped_aside_at < gap)
		return false;
	mailbox->stepped_aside_at = now;
	return true;
}

void hand_over(struct mailbox *mailbox, enum mailbox_message event, bool nearby)
{
	uint32_t cpu = cpu_number();
	uint64_t start = cpu_ticks();
	struct doorbell *bell = &stub_doorbells()->bell[cpu % DOORBELL_COUNT];
	uint32_t calls = ++bell->calls;
	mailbox->message = event;
	mailbox->cpu = (uint16_t)cpu;
	atomic_store_explicit(&mailbox->taken, 0, memory_order_relaxed);
	atomic_store_explicit(&mailbox->blocked, 0, memory_order_relaxed);
	atomic_store(&mailbox->turn, TURN_SENTRY);

	bool is_watched = mailbox->watched,
	     is_polled = !is_watched && !nearby && ask_poller(mailbox, cpu, start);
	if (!is_watched && !is_polled)
		ring_cpu(cpu, mailbox->slot);
	bool sleeps = !is_watched && !is_polled && steps_aside(mailbox, start);
	if (!sleeps && !answered(mailbox))
		yield_for_answer(mailbox, bell, start, is_polled);
	sleep_for_answer(mailbox);
	if (sleeps && cpu_number() != cpu)
		mailbox->vain_steps = 0;
	else if (sleeps && mailbox->vain_steps < MAX_VAIN_STEPS)
		mailbox->vain_steps++;
	uint64_t end = cpu_ticks();
	uint64_t served_by = start + (mailbox->answered_at - mailbox->taken_at);
	mailbox->shares_cpu =
		!sleeps && !mailbox->blocked && (bell->calls != calls || end > served_by + SHARING_TICKS);
	if (end > served_by + DELAY_TICKS)
		patience_note_delay(&mailbox->patience, end);
}
