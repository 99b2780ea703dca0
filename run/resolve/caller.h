// Who is starting the sandbox. The caller needs neither an account on the host nor a home that exists.
#pragma once

#include "policy/settings.h"

// 0 or -ENOMEM. `out` must be freed either way.
MUST_CHECK int caller_identify(struct caller *out);
void caller_free(struct caller *caller);
#define SCOPED_CALLER __attribute__((cleanup(caller_free)))

// The folder in which --vm keeps what it boots, to be freed; NULL if memory runs out. With no `environment`,
// the default one.
char *caller_boot_cache(const char *home, char *const *environment);
