// When one of our processes faults, panics or makes a host call that its filter forbids, this prints what
// happened and a backtrace with function names, then ends the process. It works under every filter.
#pragma once

#include "base/exit_status.h"
#include "base/macros.h"

#define CRASH_EXIT_STATUS EXIT_REFUSED

// Call it first in main, before any lockdown. `process` names it in the report. It takes over SIGSEGV,
// SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT and SIGSYS, which must stay unblocked in every thread.
void crash_handler_install(const char *process);

// Gives the calling thread a stack for the handler, so that a stack overflow is reported too. For every
// thread but the first. The stack is never freed.
void crash_handler_prepare_thread(void);
