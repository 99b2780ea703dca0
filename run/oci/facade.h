// Engines take the root of a container's process for the container's files: `podman cp` enters its mount
// namespace, and other tools go through /proc/PID/root. With the host's root there, they would read and write
// the host. So the supervisor's first thread, which is the one that /proc/PID shows, moves into a likeness of
// the container's tree. The sandbox makes no use of it.
#pragma once

#include "base/failure.h"
#include "policy/policy.h"

// Moves the calling thread alone. What only the Sentry has, such as a tmpfs, is empty and read-only there. It
// does nothing for a user who may not make a mount namespace.
MUST_CHECK int facade_enter(const struct policy *policy, struct failure *failure);
