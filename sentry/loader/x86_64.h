// What starting a program takes on x86-64.
#pragma once

#include <elf.h>

#include "platform/platform.h"

#define MACHINE_ELF_TYPE EM_X86_64
#define MACHINE_PLATFORM "x86_64"
#define MACHINE_STACK_ALIGNMENT 16

// The values of AT_HWCAP, AT_HWCAP2 and AT_MINSIGSTKSZ.
struct machine_features {
	uint64_t capabilities, more_capabilities, signal_stack_minimum;
};

const struct machine_features *machine_features(void);

// Leaves nothing of the last program in the registers or the FPU. Sleeps.
void machine_start_program(struct context *context, uint64_t entry, uint64_t stack_pointer);
