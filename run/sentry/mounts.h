// Builds the Sentry's table of mounts from the view that the policy describes.
#pragma once

#include "base/failure.h"
#include "policy/policy.h"

// Call it in a fiber, after gofer_connect.
MUST_CHECK int mounts_build(const struct workload_policy *policy, struct failure *failure);
