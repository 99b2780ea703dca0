#include "sentry/loader/x86_64.h"

#include <cpuid.h>
#include <sys/auxv.h>

#define FLAGS_AT_START 0x202 // interrupts on, and the bit that is always set

const struct machine_features *machine_features(void)
{
	static struct machine_features features;
	if (features.capabilities)
		return &features;

	// glibc's getauxval puts its own bits in the place of AT_HWCAP, which is this word of CPUID's.
	unsigned eax, ebx, ecx, edx;
	__cpuid(1, eax, ebx, ecx, edx);
	features = (struct machine_features){edx, getauxval(AT_HWCAP2), getauxval(AT_MINSIGSTKSZ)};
	return &features;
}

void machine_start_program(struct context *context, uint64_t entry, uint64_t stack_pointer)
{
	context_reset_fpu(context);
	*context_registers(context) =
		(struct registers){.rip = entry, .rsp = stack_pointer, .eflags = FLAGS_AT_START};
}
