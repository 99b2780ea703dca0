// Writes a policy as JSON in one spelling: sorted, without repeats, with resolved paths and every key
// present. The result is itself a policy file that means the same.
#pragma once

#include "policy/policy.h"
#include "policy/settings.h"

// `policy` is what `settings` resolved to.
MUST_CHECK int policy_print(const struct settings *settings, const struct policy *policy, struct buffer *out,
			    struct failure *failure);
