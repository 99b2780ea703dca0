// Reads the policy that a program has gathered through the library.
#pragma once

#include "run/library/request.h"
#include "run/supervisor/run.h"

// Documents come first, then files, then flags.
MUST_CHECK int requested_policy_read(const struct sentryrun_policy *policy, const struct caller *caller,
				     struct settings *out, struct failure *failure);
// Whether it asks for something that is shown on stderr. Without that, no word of ours goes there.
bool requested_policy_is_verbose(const struct settings *settings);
