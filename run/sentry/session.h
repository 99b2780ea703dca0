// A session in the Sentry: it has no command of its own, and runs one for each connection that the supervisor
// passes on. A job with no command only asks whether it is ready.
#pragma once

#include "run/sentry/command.h"

// Returns only if the supervisor is gone, or cannot be listened to. Call it in a fiber that is not a task's.
MUST_CHECK int session_serve(const struct workload_policy *policy, int control, struct failure *failure);
// A container is a session that lasts as long as its first command. As command_run, for that one.
MUST_CHECK int session_run_container(struct command_plan *plan, struct failure *failure);
