// Time as signed nanoseconds. Sums saturate, so a huge timeout becomes NEVER.
#pragma once

#include <time.h>

#include "base/checked.h"

typedef int64_t nanos;

#define MICROSECOND ((nanos)1000)
#define MILLISECOND ((nanos)1000000)
#define SECOND ((nanos)1000000000)
#define NEVER INT64_MAX

static inline nanos nanos_add(nanos a, nanos b)
{
	nanos sum;
	if (add_overflows(a, b, &sum))
		return b > 0 ? NEVER : INT64_MIN;
	return sum;
}

static inline nanos nanos_from_timespec(struct timespec time)
{
	nanos whole;
	if (mul_overflows(time.tv_sec, SECOND, &whole))
		return time.tv_sec > 0 ? NEVER : INT64_MIN;
	return nanos_add(whole, time.tv_nsec);
}

static inline struct timespec nanos_to_timespec(nanos time)
{
	nanos rest = time % SECOND;
	return (struct timespec){time / SECOND - (rest < 0), rest < 0 ? rest + SECOND : rest};
}

static inline nanos clock_read(clockid_t clock)
{
	struct timespec time = {0};
	clock_gettime(clock, &time);
	return nanos_from_timespec(time);
}

// Every deadline is on this clock.
static inline nanos clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

static inline nanos deadline_after(nanos duration)
{
	return nanos_add(clock_now(), duration);
}
