// Bytes in JSON: a string if they are UTF-8, and else {"base64": "..."}.
#pragma once

#include <jansson.h>

#include "base/buffer.h"

// A new reference, or NULL if there is no memory.
json_t *content_to_json(const void *bytes, size_t size);
// Adds the bytes to `out`. False if the value has neither form.
MUST_CHECK bool content_from_json(const json_t *value, struct buffer *out);
