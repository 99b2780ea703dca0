// sentryrun as the first process of a machine: runs one command line of its own as a child, reports how that
// ended, and stops the machine. See docs/microvm.md.
#pragma once

#include "base/macros.h"

// Whether this process is a machine's init. The first process of a container is not. If it is,
// Ctrl-Alt-Del from now on sends it SIGINT instead of restarting at once.
bool init_claim_machine(void);
_Noreturn void init_run_machine(void);
