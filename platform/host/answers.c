// The stubs' own answers, and the two clocks that end their terms.
#include "platform/host/backend.h"
#include "platform/sched/cpu_x86_64.h"
#include "platform/sched/sched.h"

static uint64_t epoch;

struct answers *context_answers(struct context *context)
{
	return backend->answers ? backend->answers(context) : NULL;
}

uint64_t platform_epoch(void)
{
	return epoch;
}

void platform_next_epoch(void)
{
	doorbells_publish_epoch(++epoch);
}

uint64_t platform_ticks_after(nanos duration)
{
	return cpu_ticks() + (uint64_t)(duration / MICROSECOND) * FEWEST_TICKS_PER_MICROSECOND;
}
