// Yielding is the cheapest way to hand a CPU over, unless a busy neighbour takes it for a whole time slice.
// After such a setback a waiter sleeps instead for a while, four times longer on each repeat. Also compiled
// into the stub.
#pragma once

#include <stdbool.h>

#include "platform/sched/cpu_x86_64.h"

#define SETBACK_TICKS (500 * TICKS_PER_MICROSECOND)
#define DELAY_TICKS (1500 * TICKS_PER_MICROSECOND)
#define SHORTEST_PAUSE_TICKS (2000 * TICKS_PER_MICROSECOND)
#define LONGEST_PAUSE_TICKS (128000 * TICKS_PER_MICROSECOND)
// Having to wait for a CPU twice within this time shows a crowded machine, for a while.
#define CROWDED_GAP_TICKS (40000 * TICKS_PER_MICROSECOND)
#define CROWDED_TICKS (2 * LONGEST_PAUSE_TICKS)

// What these save makes up for one lost time slice.
enum {
	SUCCESSES_TO_FORGIVE = 256
};

struct patience {
	uint64_t paused_at;
	uint64_t pause;
	uint64_t successes; // since the last setback
	uint64_t delayed_at, crowded_until;
};

static inline bool patience_allows(const struct patience *patience, uint64_t now)
{
	return now - patience->paused_at >= patience->pause;
}

static inline bool patience_is_crowded(const struct patience *patience, uint64_t now)
{
	return now < patience->crowded_until;
}

static inline void patience_note_delay(struct patience *patience, uint64_t now)
{
	if (now - patience->delayed_at < CROWDED_GAP_TICKS)
		patience->crowded_until = now + CROWDED_TICKS;
	patience->delayed_at = now;
}

static inline void patience_setback(struct patience *patience, uint64_t now)
{
	bool repeated = patience->successes < SUCCESSES_TO_FORGIVE;
	uint64_t pause = repeated && patience->pause ? 4 * patience->pause : SHORTEST_PAUSE_TICKS;
	patience->pause = pause < LONGEST_PAUSE_TICKS ? pause : LONGEST_PAUSE_TICKS;
	patience->paused_at = now;
	patience->successes = 0;
}
