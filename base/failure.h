// Why something was refused, as one line for the user. Functions that take a failure print nothing: they
// return a negative errno and leave the words here for whoever is on top.
#pragma once

#include <errno.h>

#include "base/macros.h"

struct failure {
	char text[1536];
};

PRINTF_LIKE(2, 3) void failure_set(struct failure *failure, const char *format, ...);
// Puts "CONTEXT: " before what is there.
PRINTF_LIKE(2, 3) void failure_prefix(struct failure *failure, const char *format, ...);

// `return refuse(failure, "no %s", thing);`
#define refuse(failure, ...) (failure_set(failure, __VA_ARGS__), -EINVAL)

static inline int out_of_memory(struct failure *failure)
{
	failure_set(failure, "out of memory");
	return -ENOMEM;
}
