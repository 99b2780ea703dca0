// A session in the Sentry: it has no command of its own, and runs one for each connection that the supervisor
// passes on. A job with no command only asks whether it is ready.
#pragma once

#include "base/failure.h"
#include "policy/policy.h"

// Returns only if the supervisor is gone, or cannot be listened to. Call it in a fiber that is not a task's.
MUST_CHECK int session_serve(const struct workload_policy *policy, int control, struct failure *failure);
