// What a container's process is given before its program runs, beyond what any command is.
#pragma once

#include "base/failure.h"
#include "run/control.h"

struct task;

// Gives the task the job's ids, capabilities, limits and filter, and `environment` a HOME if it has none.
MUST_CHECK int persona_assume(struct task *task, const struct job *job, struct strings *environment,
			      struct failure *failure);
