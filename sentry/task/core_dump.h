// Core files. One is written only if RLIMIT_CORE allows: as "core" in the task's current folder, through the
// task's own view and rights. It holds the registers of the thread that took the signal.
#pragma once

#include "sentry/task/task.h"

// Ends the calling task's process by the signal, with a core file if it may have one. Sleeps.
void core_dump_and_end(struct task *task, const siginfo_t *info);
