// Turns the sandbox's limits into the size of the machine that the workload sees, and the Sentry's own caps.
#pragma once

#include "policy/limits.h"
#include "sentry/task/init.h"

// Call it before the lockdown. `limits` must outlive the kernel. `inherited` are the caller's RLIM_NLIMITS
// resource limits, which it adjusts.
void sizing_apply(const struct limits *limits, bool is_in_vm, struct rlimit *inherited,
		  struct init_options *init);
