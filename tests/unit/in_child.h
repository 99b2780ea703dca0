// Runs a test's body as the first fiber of a child process, since the scheduler never returns and a fiber
// may change threads, which cmocka cannot follow.
#pragma once

#include "base/log.h"
#include "platform/platform.h"

// Gives the child's exit status: 0 if the body returned. Bodies check with ASSERT, which ends the child.
int run_in_child(void (*body)(void));
// `in_parent` runs after the fork, and so may start threads.
int run_in_child_beside(void (*in_parent)(void), void (*body)(void));
// The same, with a platform started.
int run_on_platform(enum platform_kind kind, void (*body)(void));
