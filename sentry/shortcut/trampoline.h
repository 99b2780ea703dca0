// The machine code of shortcuts. Pure functions over copies of the workload's bytes.
#pragma once

#include "base/macros.h"

enum {
	SITE_BYTES = 32, // how much of the code up to a site is looked at
	JUMP_SIZE = 5,
};

struct trampoline {
	uint8_t code[48];
	uint64_t entry;       // the stub's
	int32_t origin;       // of the replaced instruction, relative to this trampoline
	uint8_t copied_bytes; // from there to the syscall instruction
	uint8_t unused[3];
};

// Builds the trampoline that will lie at `address`, and the jump to it. `code` is what lies before `site`.
// False if the site is of no known shape, or too far away.
bool trampoline_build(const uint8_t code[SITE_BYTES], uint64_t site, uint64_t number, uint64_t address,
		      uint64_t entry, struct trampoline *out, uint8_t jump[JUMP_SIZE]);
// The address in the original code that matches an offset into the trampoline at `address`.
uint64_t trampoline_original(const struct trampoline *trampoline, uint64_t address, uint64_t offset);
// Two bytes that hold any thread which runs them, while the rest of a jump is written.
extern const uint8_t hold_instruction[2];
