// Runs Sentry code for a test. The scheduler never returns, and a fiber may change threads, which cmocka
// cannot follow. So the code runs in a child process, and checks with ASSERT.
#pragma once

#include "base/log.h"

// Gives the child's wait status: 0 if `body` returned.
int run_in_fiber(void (*body)(void));
