// How a stub asks for attention: it marks its slot on the doorbell of a CPU and wakes that CPU's worker. The
// doorbells are writable by every stub, so a mark is only a hint to look at a mailbox; a stub that abuses
// them can stall its own sandbox and no more. Also compiled into the stub.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	DOORBELL_COUNT = 256, // CPUs beyond these share
	DOORBELL_SLOTS = 16384,
	DOORBELL_WORDS_PER_GROUP = DOORBELL_SLOTS / 64 / 64,
};

struct doorbell {
	// A futex. Unless it is 0, a worker will look at `groups` before it sleeps.
	_Alignas(2048) _Atomic uint32_t attended;
	_Atomic uint32_t staffed; // this CPU has a worker
	volatile uint32_t calls;  // by stubs on this CPU; a rough count
	_Atomic uint64_t groups;  // which parts of `marks` are worth reading
	_Atomic uint64_t marks[DOORBELL_SLOTS / 64];
};

struct doorbells {
	_Atomic uint32_t fallback;  // a staffed bell, for stubs on other CPUs
	_Atomic uint32_t polled;    // 1 + the bell whose worker spins on an idle CPU, or 0
	_Atomic uint32_t displaced; // polling ended because a stub came to that CPU
	struct doorbell bell[DOORBELL_COUNT];
};

static inline void doorbell_mark(struct doorbell *bell, uint32_t slot)
{
	atomic_fetch_or(&bell->marks[slot / 64], 1ULL << slot % 64);
	atomic_fetch_or(&bell->groups, 1ULL << slot / 64 / DOORBELL_WORDS_PER_GROUP);
}

// True if the caller must now wake a worker through the futex.
static inline bool doorbell_needs_wake(struct doorbell *bell)
{
	return !atomic_load(&bell->attended) && !atomic_exchange(&bell->attended, 1);
}
