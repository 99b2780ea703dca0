// Environments, as lists of NAME=VALUE with one entry for each name.
#pragma once

#include "base/strings.h"

// NULL if it is not set. `list` ends with NULL, or is NULL.
const char *variables_get(char *const *list, const char *name);
// 0 or -ENOMEM.
MUST_CHECK int variables_set(struct strings *list, const char *name, const char *value);
// The same, from NAME=VALUE.
MUST_CHECK int variables_put(struct strings *list, const char *entry);
void variables_remove(struct strings *list, const char *name);
