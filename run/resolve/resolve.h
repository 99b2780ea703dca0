// Turns what was asked for into the effective policy, by looking at the host and applying the defaults.
#pragma once

#include "policy/policy.h"
#include "policy/settings.h"

// `out` starts zeroed, and must be freed either way. It takes over settings->network. The paths in `settings`
// become their resolved forms.
MUST_CHECK int policy_resolve(struct settings *settings, const struct caller *caller, struct policy *out,
			      struct failure *failure);
