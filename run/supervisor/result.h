// The result of a run, in the form that docs/results.md describes. Each gives a new reference, or NULL if
// there is no memory.
#pragma once

#include <jansson.h>

struct run;

json_t *result_to_json(const struct run *run, const char *changes);
// Only how it ended: status, exit_code, signal, limit and error.
json_t *result_ending_to_json(const struct run *run);
