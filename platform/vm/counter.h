// The processor's cycle counter.
#pragma once

#include <stdint.h>

// Its rate, measured over a few milliseconds.
uint64_t cycle_counter_khz(void);
