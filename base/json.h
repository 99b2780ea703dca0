// Building and writing JSON, beyond what jansson has one call for. Each builder gives a new reference, takes
// over those that it is given, and gives NULL on failure, which jansson's own builders pass on.
#pragma once

#include <jansson.h>

#include "base/strings.h"

json_t *json_appended(json_t *list, json_t *item);
json_t *json_inserted(json_t *object, const char *key, size_t key_length, json_t *value);
// These two sort the strings and drop repeats, but leave them to the caller.
json_t *json_sorted_list(struct strings *texts);
// From entries of the form NAME=VALUE.
json_t *json_sorted_map(struct strings *entries);
// Text that someone else chose, as base/escape.h writes it.
json_t *json_escaped(const char *text);
// In the form of RFC 3339.
json_t *json_time_now(void);

// Adds its text, under jansson's JSON_* flags. NULL makes `out` fail.
void json_add_text(const json_t *value, size_t flags, struct buffer *out);
// The same as one whole line, and drops the reference.
void json_add_line(json_t *value, struct buffer *out);
