// Answers one syscall of the workload from the table in syscalls/table/.
#pragma once

#include "base/macros.h"

struct task;

// The handler's result, restart codes included; -ENOSYS for a number that is not listed.
long syscall_dispatch(struct task *task, uint64_t number, const uint64_t args[6]);

// From now on, every call is written to the Sentry's stderr in the manner of strace.
void syscall_trace_enable(void);
// See fault_injection.h.
void syscall_faults_enable(uint64_t first);
