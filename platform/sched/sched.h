// What the platforms need of the scheduler, beyond platform/fiber.h.
//
// Fibers run on two kinds of thread. Workers are pinned to a CPU and sleep on its doorbell. The home thread
// is the process's first: it waits for alarms and watches, is the only one that may drive a tracee, and never
// makes a slow host call.
#pragma once

#include "platform/fiber.h"
#include "platform/sched/doorbell.h"

// The shared memory behind the doorbells, made on first use, or a negative errno.
int doorbells_descriptor(void);
// `rung` gets each marked slot, with the lock held.
void doorbells_listen(void (*rung)(uint32_t slot));
// Before there are workers: waits, at most this long, for a stub to ring.
void doorbells_await_ring(nanos timeout);
// A stub that is killed while it rings can leave a bell attended whose workers all sleep. This wakes them.
void doorbells_mend(void);
// Sees to it that stubs on this CPU will find a worker there. The number is untrusted.
void sched_staff_cpu(uint32_t cpu);
// Wakes a shared futex once the lock is dropped: the woken thread may take this CPU at once.
void sched_wake_later(_Atomic uint32_t *word);

// Tells this worker that a stub on `cpu` is yielding to it, and will do so again.
void sched_expect_call(uint32_t cpu);

// Counts the contexts that are running workload code, so that polling never takes a CPU from one.
void sched_count_running(int change);
// Asks for a worker on another, idle CPU to spin on its doorbell while calls keep coming.
void sched_suggest_polling(void);

// A second way to sleep, for the platforms' own waits. It leaves a pending fiber_wake for fiber_sleep to
// find.
void fiber_park(void);
void fiber_unpark(struct fiber *fiber);
// Sleeps until this fiber runs on the home thread, where it stays until it next sleeps or makes a host call.
void fiber_go_home(void);
bool fiber_is_at_home(void);
// The same for a worker on this CPU.
void fiber_go_to_cpu(int cpu);
// Sleeps until this CPU's worker has run out of work and yielded once, and goes on on the same CPU.
void fiber_offer_cpu(void);
// As host_call_begin, for a call that never blocks, but may wake a thread that takes this CPU. No other
// worker is roused for it.
void host_wake_begin(void);
// Has *flag set whenever this fiber starts to wait for another. NULL ends that.
void fiber_report_blocking(struct fiber *fiber, _Atomic uint32_t *flag);
