// Arithmetic on sizes and addresses that came from outside.
#pragma once

#include "base/macros.h"

#define add_overflows(a, b, sum) __builtin_add_overflow(a, b, sum)
#define mul_overflows(a, b, product) __builtin_mul_overflow(a, b, product)

// `alignment` is a power of two.
static inline uint64_t align_down(uint64_t value, uint64_t alignment)
{
	return value & ~(alignment - 1);
}

// Wraps to 0 for a value in the last `alignment` bytes of the range.
static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
	return align_down(value + alignment - 1, alignment);
}
