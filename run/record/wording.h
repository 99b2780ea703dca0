// How a denial appears in the result, in the audit log and on the terminal. What the workload named goes
// through base/escape.h.
#pragma once

#include "base/json.h"
#include "run/record/denials.h"

// Its fix, quoted for a shell, as a new reference: null if there is none, and NULL if there is no memory.
json_t *json_fix(const char *op, const char *fix);
// One sentence with its fix, and no newline.
void denial_describe(const struct denial *denial, struct buffer *out);
