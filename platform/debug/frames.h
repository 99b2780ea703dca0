// Walks the stack. It is a file of its own so that the static build can do without libunwind.
#pragma once

#include "base/macros.h"

// Gives `visit` an address within each frame's function, innermost first, for as long as it returns true.
// `interrupted` is a signal handler's context, or NULL to start at the caller.
void frames_walk(void *interrupted, bool (*visit)(int depth, uintptr_t address));
