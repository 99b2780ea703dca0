#include "base/second.h"

#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"

// Waking a CPU that has gone idle costs more than this wait mostly does.
#define SPIN_TIME (200 * MICROSECOND)

enum state {
	IDLE,
	ASKED,
	WORKING,
	AWAITED, // working, and its asker sleeps
};

static atomic_bool is_taken;
static atomic_int wanted_cpu = -1;
static _Atomic uint32_t state;
// The asker's until the state is ASKED.
static struct {
	bool is_started;
	second_work *work;
	void *argument;
} task;

static void futex(int operation, uint32_t value)
{
	syscall(SYS_futex, &state, operation, value, NULL);
}

static void *serve(void *unused)
{
	for (int cpu = -1;;) {
		// Even if it came too late: on its asker's CPU it always would.
		if (cpu != wanted_cpu)
			thread_pin(cpu = wanted_cpu);
		uint32_t seen = ASKED;
		if (!atomic_compare_exchange_strong(&state, &seen, WORKING)) {
			futex(FUTEX_WAIT_PRIVATE, seen);
			continue;
		}
		task.work(task.argument);
		if (atomic_exchange(&state, IDLE) == AWAITED)
			futex(FUTEX_WAKE_PRIVATE, 1);
	}
	return NULL;
}

bool second_ask(int cpu, second_work *work, void *argument)
{
	if (atomic_exchange(&is_taken, true))
		return false;
	task.is_started = task.is_started || thread_start(serve, NULL, NULL) == 0;
	if (!task.is_started) {
		is_taken = false;
		return false;
	}
	wanted_cpu = cpu;
	task.work = work;
	task.argument = argument;
	state = ASKED;
	futex(FUTEX_WAKE_PRIVATE, 1);
	return true;
}

void second_dismiss(void)
{
	uint32_t seen = ASKED;
	atomic_compare_exchange_strong(&state, &seen, IDLE);
	for (nanos deadline = deadline_after(SPIN_TIME); state != IDLE && clock_now() < deadline;)
		continue;
	seen = WORKING;
	atomic_compare_exchange_strong(&state, &seen, AWAITED);
	while (state != IDLE)
		futex(FUTEX_WAIT_PRIVATE, AWAITED);
	is_taken = false;
}
