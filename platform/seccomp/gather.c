// On a crowded machine, two tasks that wake each other from different CPUs wait a time slice for every
// exchange. Linux would draw them together, but it cannot see that they talk, and a futex has no way to say
// so. The gate has: its answer moves a stub to the CPU that sends it. So one of the two is ordered to make a
// host call that does nothing.
#include <sys/syscall.h>

#include "platform/seccomp/seccomp.h"

#define EXCHANGE_TICKS (30000 * TICKS_PER_MICROSECOND)

enum {
	FAR_WAKES_TO_MOVE = 2
};

void gather_near_waker(struct seated_context *stub)
{
	struct mailbox *mailbox = stub->mailbox;
	if (!READ_ONCE(mailbox->blocked))
		return;
	uint64_t now = cpu_ticks();
	uint32_t here = (uint32_t)fiber_cpu(), there = READ_ONCE(mailbox->cpu);
	bool is_far = here != there && !fiber_is_at_home() && now - stub->answered_at < EXCHANGE_TICKS &&
		      patience_is_crowded(&mailbox->patience, now);
	stub->far_wakes = is_far ? stub->far_wakes + 1 : 0;
	// If both moved at once they would only change places.
	if (stub->far_wakes < (here < there ? 1U : 3U) * FAR_WAKES_TO_MOVE || !gate_moves_stubs())
		return;
	int64_t result;
	stub->far_wakes = 0;
	stub->orders.draws_here = true;
	turn_order(&stub->context, &(struct host_call){.number = SYS_mprotect}, 1, &result);
	stub->orders.draws_here = false;
}
