// Waits that a signal does not cut short.
#pragma once

#include <sys/types.h>

#include "base/clock.h"

// False if the deadline came first.
bool await_readable(int fd, nanos deadline);
// Reaps it, and gives its wait status or a negative errno.
int await_child(pid_t pid);
