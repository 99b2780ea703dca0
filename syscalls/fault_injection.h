// For tests, and only in the debug build: makes one of the Sentry's allocations fail. With the variable set
// to N, the Nth from the Sentry's start does, and the workload gets a syscall with which to choose more.
#pragma once

#include "base/alloc.h"

#define FAULT_INJECTION_VARIABLE "SENTRYRUN_FAIL_ALLOCATION"

// Its argument is as for mem_fail_at, and it gives how many allocations the last countdown had left.
#define SYSCALL_FAIL_ALLOCATION 0x5301
// Gives mem_in_use.
#define SYSCALL_HEAP_IN_USE 0x5302

#ifdef SR_DEBUG
#define FAULTS_CAN_BE_INJECTED true
#else
#define FAULTS_CAN_BE_INJECTED false
#endif
