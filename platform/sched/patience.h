// Yielding is the cheapest way to hand a CPU over, unless a busy neighbour takes it for a whole time slice.
// After such a setback a waiter sleeps instead for a while, four times longer on each repeat. Also compiled
// into the stub.
#pragma once

#include <stdbool.h>

#include "platform/sched/cpu_x86_64.h"

#define SETBACK_TICKS (500 * TICKS_PER_MICROSECOND)
#define SHORTEST_PAUSE_TICKS (2000 * TICKS_PER_MICROSECOND)
#define LONGEST_PAUSE_TICKS (128000 * TICKS_PER_MICROSECOND)

struct patience {
	uint64_t paused_at;
	uint64_t pause;
};

static inline bool patience_allows(const struct patience *patience, uint64_t now)
{
	return now - patience->paused_at >= patience->pause;
}

static inline void patience_setback(struct patience *patience, uint64_t now)
{
	bool repeated = now - patience->paused_at < 2 * patience->pause + 4 * SHORTEST_PAUSE_TICKS;
	uint64_t pause = repeated && patience->pause ? 4 * patience->pause : SHORTEST_PAUSE_TICKS;
	patience->pause = pause < LONGEST_PAUSE_TICKS ? pause : LONGEST_PAUSE_TICKS;
	patience->paused_at = now;
}
