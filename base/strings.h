// A growing list of owned strings, shaped like argv. A zeroed list is empty.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

struct strings {
	char **items; // ends with a NULL, but is itself NULL until something is added
	size_t count;
};

// Adds a copy. 0 or -ENOMEM.
MUST_CHECK int strings_add(struct strings *list, const char *text);
// Takes over `text`, even on failure. NULL, as from a failed allocation, gives -ENOMEM.
MUST_CHECK int strings_adopt(struct strings *list, char *text);
// Sorts by bytes and drops repeats.
void strings_sort_unique(struct strings *list);
void strings_free(struct strings *list);
#define SCOPED_STRINGS __attribute__((cleanup(strings_free)))

void strings_encode(const struct strings *list, struct buffer *out);
// Adds to `out`. 0, -EPROTO or -ENOMEM.
MUST_CHECK int strings_decode(struct cursor *cursor, struct strings *out);
