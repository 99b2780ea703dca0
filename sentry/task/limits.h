// A process's resource limits. Each is enforced by the module that hands the resource out.
#pragma once

#include "sentry/task/task.h"

// The first process's: `inherited` or, if that is NULL, Linux's defaults, within what the sandbox has.
void limits_initialize(struct rlimit *limits, const struct rlimit *inherited, uint64_t open_file_limit);
// prlimit. `wanted` may be NULL.
MUST_CHECK int limits_exchange(const struct task *caller, struct task *target, unsigned resource,
			       const struct rlimit *wanted, struct rlimit *old);
