// Building a policy file as JSON. Each gives 0 or -ENOMEM.
#pragma once

#include <jansson.h>

#include "base/buffer.h"

// Adds an item, which it takes over, to the list at section.key, unless that has it already.
MUST_CHECK int policy_json_append(json_t *policy, const char *section, const char *key, json_t *item);
MUST_CHECK int policy_json_print(const json_t *policy, struct buffer *out);
