// Puts a process under a seccomp filter that the build compiled from rules (platform/lockdown/rules.h).
#pragma once

#include <linux/filter.h>

#include "base/macros.h"

struct filter {
	const struct sock_filter *instructions;
	unsigned short length;
};

// For good, on every thread. Needs privileges_drop first. With the crash handler installed, a forbidden call
// is reported by name.
MUST_CHECK int filter_install(const struct filter *filter);
