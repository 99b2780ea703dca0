// Memory barriers on other running tasks. Leaving the workload is one, so each is interrupted and waited for.
#pragma once

#include "sentry/task/task.h"

// `command` is a MEMBARRIER_CMD_* value. Sleeps.
MUST_CHECK int task_membarrier(struct task *task, int command);
// Returns once every task that was running has left the workload. Sleeps.
void task_interrupt_all(void);
