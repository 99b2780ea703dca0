// Replaces several texts at once, in one pass, so that nothing that was put in is replaced again.
#pragma once

#include "gofer/net/span.h"

struct substitution {
	struct span from, to; // `from` is not empty
	bool was_used;
	const char *next; // for substitute's own use
};

// Adds `text` to `out`. The earliest match wins, and of those the longest. If `more_follows`, an end that may
// be the start of a match is left out, and its length is returned. Past `limit` bytes, `out` fails.
size_t substitute(struct substitution *list, size_t count, struct span text, bool more_follows, size_t limit,
		  struct buffer *out);
