// How what the workload named appears in the result, in the audit log and on the terminal. All of it goes
// through base/escape.h.
#pragma once

#include <jansson.h>

#include "run/record/denials.h"

// An escaped string, as a new reference; NULL if there is no memory.
json_t *json_escaped(const char *text);
// The same for a denial's fix, quoted for a shell; null if there is none.
json_t *json_fix(const char *op, const char *fix);
// In the form of RFC 3339.
json_t *json_time_now(void);
// Adds it as one line, and drops the reference. NULL makes `out` fail.
void json_add_line(json_t *value, struct buffer *out);

// One sentence with its fix, and no newline.
void denial_describe(const struct denial *denial, struct buffer *out);
