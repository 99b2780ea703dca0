// Brings up a machine on which nothing else has run, and shuts it down. Only for its init.
#pragma once

#include "base/failure.h"

// Mounts what is missing, takes the console, and brings up the loopback. It fails only for what no sandbox
// can do without.
MUST_CHECK int machine_prepare(struct failure *failure);
// Writes out the files and the console first.
_Noreturn void machine_stop(bool restarts);
