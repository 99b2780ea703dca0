// Where a run's time went: calls, time and gofer round trips for each syscall.
#pragma once

#include "base/macros.h"

struct task;

// A dispatcher that counts, and otherwise is syscall_dispatch.
long stats_dispatch(struct task *task, uint64_t number, const uint64_t args[6]);
// Writes the table to the Sentry's stderr, dearest call first.
void stats_print(void);
