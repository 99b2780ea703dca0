// The Sentry refuses some things without asking a gofer: a write under a read-only grant, a path that no
// grant covers, any host when there is no network. It says only what was tried. The rule and the fix come
// from here, from the policy.
#pragma once

#include <limits.h>

#include "gofer/wire/report.h"
#include "policy/policy.h"

struct explanation {
	char target[PATH_MAX];
	char fix[2 * PATH_MAX + 16];
};

// Completes a REPORT_DENY or REPORT_MISS, which then points into `storage`. False for a miss that is no
// denial, since the host has no such path either.
bool explain_report(const struct policy *policy, struct report *report, struct explanation *storage);
