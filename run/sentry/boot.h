// The life of the Sentry's process: it confines itself, boots the kernel, and runs the command.
#pragma once

#include "run/helper/helper.h"

#define SENTRY_NAME "sr-sentry"
// Under --vm: where it asks what a stub has used, since the file gofer cannot see those.
#define GUEST_MEASURE_FD HELPER_TETHER_FD

// Returns only if it cannot start, with the status to exit with.
int sentry_boot(void);
