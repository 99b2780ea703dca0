// The names of Linux's syscalls, for messages.
#pragma once

#include <stdint.h>

// NULL for a number that the build's kernel headers did not know.
const char *syscall_name(uint64_t number);
