// The first stage of confining a process. Landlock (landlock.h) comes next, and the seccomp filter (filter.h)
// last. Call each while the process has one thread.
#pragma once

#include <linux/capability.h>

#include "base/macros.h"

#define CAPABILITY_BIT(capability) ((uint64_t)1 << (capability))

// Gives up every capability but those in `keep`, and any way of gaining one. Only root has any to keep.
MUST_CHECK int privileges_drop(uint64_t keep);

// Makes the process not dumpable: others of its user can neither trace it nor read its memory. Its own
// /proc/self then belongs to root. Children inherit this until they execute a program.
MUST_CHECK int privileges_hide_memory(void);
