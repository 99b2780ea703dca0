// The kernel lock. It spins before it sleeps, because waking a CPU costs more than most holders take.
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/sched/internal.h"

#define SPIN_TICKS (40 * TICKS_PER_MICROSECOND)

enum {
	FREE,
	HELD,
	CONTENDED
};

static _Atomic uint32_t lock;
static _Atomic uint32_t holder_cpu;

void futex_wait_shared(_Atomic uint32_t *word, uint32_t expected)
{
	syscall(SYS_futex, word, FUTEX_WAIT, expected, NULL);
}

void futex_wake_shared(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, 1);
}

static bool try_lock(void)
{
	uint32_t expected = FREE;
	return atomic_compare_exchange_strong(&lock, &expected, HELD);
}

static void lock_slowly(uint32_t cpu)
{
	// A holder on this CPU cannot finish while we spin.
	for (uint64_t start = cpu_ticks(); cpu_ticks() - start < SPIN_TICKS; cpu_relax()) {
		if (atomic_load_explicit(&lock, memory_order_relaxed) == FREE) {
			if (try_lock())
				return;
		} else if (atomic_load_explicit(&holder_cpu, memory_order_relaxed) == cpu) {
			break;
		}
	}
	while (atomic_exchange(&lock, CONTENDED) != FREE)
		syscall(SYS_futex, &lock, FUTEX_WAIT_PRIVATE, CONTENDED, NULL);
}

void kernel_lock(void)
{
	uint32_t cpu = (uint32_t)fiber_cpu();
	if (!try_lock())
		lock_slowly(cpu);
	atomic_store_explicit(&holder_cpu, cpu, memory_order_relaxed);
}

void kernel_unlock(struct thread *thread)
{
	atomic_store_explicit(&holder_cpu, UINT32_MAX, memory_order_relaxed);
	if (atomic_exchange(&lock, FREE) == CONTENDED)
		syscall(SYS_futex, &lock, FUTEX_WAKE_PRIVATE, 1);
	for (size_t i = 0; i < thread->wake_count; i++)
		futex_wake_shared(thread->wakes[i]);
	thread->wake_count = 0;
}

void sched_wake_later(_Atomic uint32_t *word)
{
	struct thread *thread = thread_self();
	if (thread->wake_count < ARRAY_SIZE(thread->wakes))
		thread->wakes[thread->wake_count++] = word;
	else
		futex_wake_shared(word);
}
