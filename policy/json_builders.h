// Builds the JSON of a printed policy. Each builder takes over what it is given and gives NULL on failure,
// which jansson's own builders pass on.
#pragma once

#include <jansson.h>

#include "base/strings.h"

json_t *json_appended(json_t *list, json_t *item);
json_t *json_inserted(json_t *object, const char *key, size_t key_length, json_t *value);
// These two sort the strings and drop repeats, but leave them to the caller.
json_t *json_sorted_list(struct strings *texts);
// From entries of the form NAME=VALUE.
json_t *json_sorted_map(struct strings *entries);
