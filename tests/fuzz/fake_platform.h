// A platform without processes, for running the real Sentry inside a fuzzer. Its contexts make the syscalls
// that a callback supplies, and all of them share one window of memory. It aborts if the Sentry reaches
// outside the workload's part of an address space, where a real stub would lie.
#pragma once

#include "platform/platform.h"

#define FAKE_WINDOW_ADDRESS 0x10000000UL
#define FAKE_WINDOW_SIZE (32 * KIB)

struct fake_workload {
	// Fills in the next stop, given what the context's last syscall returned.
	void (*next_stop)(struct stop *stop, int64_t last_result);
	uint8_t window[FAKE_WINDOW_SIZE];
	uint64_t runs;
};

extern struct fake_workload fake_workload;
