// Where a new mapping goes, and whether the task's limits have room for it. The caller holds the map's lock.
#pragma once

#include "sentry/mm/area.h"

// The first stack starts this large, which costs the host nothing and saves the program its faults.
#define STACK_FIRST_SIZE (8 * MIB)

// The lowest address that may be mapped.
uint64_t placement_floor(void);
// Whether a page-aligned range may be mapped at all: 0, -ENOMEM if it is too high, or -EPERM if too low.
MUST_CHECK int placement_check_fixed(uint64_t address, uint64_t length);
// A free range: at `hint` if that can be had. `low` asks for the second gigabyte. 0 if there is no room.
uint64_t placement_choose(struct mm *mm, uint64_t hint, uint64_t length, bool low);

// Whether RLIMIT_AS, RLIMIT_DATA and RLIMIT_MEMLOCK allow `bytes` more of a mapping like this one: 0,
// -ENOMEM, or -EAGAIN for the last.
MUST_CHECK int placement_check_limits(struct task *task, const struct mapping *like, uint64_t bytes);
bool placement_may_lock(const struct task *task, uint64_t total_bytes);
// What counts against RLIMIT_AS. What the first stack starts with is left out, since it is mostly unused.
uint64_t placement_charged_size(const struct mm *mm);
