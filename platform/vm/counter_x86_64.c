#include "platform/vm/counter.h"

#include <x86intrin.h>

#include "base/clock.h"

#define MEASURING_TIME MILLISECOND
#define TRIES 16

struct reading {
	uint64_t cycles;
	nanos time;
};

// The try that was disturbed least.
static struct reading read_both(void)
{
	struct reading best = {0};
	uint64_t shortest = UINT64_MAX;
	for (int i = 0; i < TRIES; i++) {
		uint64_t before = __rdtsc();
		nanos time = clock_now();
		uint64_t spread = __rdtsc() - before;
		if (spread < shortest) {
			shortest = spread;
			best = (struct reading){before + spread / 2, time};
		}
	}
	return best;
}

uint64_t cycle_counter_khz(void)
{
	struct reading first = read_both();
	struct timespec pause = nanos_to_timespec(MEASURING_TIME);
	nanosleep(&pause, NULL);
	struct reading second = read_both();
	return (uint64_t)((__int128)(second.cycles - first.cycles) * MILLISECOND /
			  max_i64(second.time - first.time, 1));
}
