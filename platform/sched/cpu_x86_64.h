// The processor's own answers to "where am I" and "how long was that". Also compiled into the stub.
#pragma once

#include <stdint.h>

// Waits are tuned in ticks of the time-stamp counter, whose true rate is within a factor of two of this.
#define TICKS_PER_MICROSECOND 2600ULL
// For waits that must not be too long, even on the slowest.
#define FEWEST_TICKS_PER_MICROSECOND 1000ULL

static inline uint64_t cpu_ticks(void)
{
	return __builtin_ia32_rdtsc();
}

static inline void cpu_relax(void)
{
	__builtin_ia32_pause();
}

// Starts to take a cache line from another CPU, so that several such waits overlap.
static inline void cpu_claim_line(const volatile void *address)
{
	__asm__ volatile("prefetchw %0" : : "m"(*(const volatile char *)address));
}

// Linux keeps the CPU's number as the limit of a segment, for the vDSO.
static inline uint32_t cpu_number(void)
{
	uint32_t limit = 0;
	__asm__ volatile("lsl %1, %0" : "+r"(limit) : "r"(0x7b) : "cc");
	return limit & 0xfff;
}
