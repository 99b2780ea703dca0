// Replaces several texts at once, in one pass, so that nothing that was put in is replaced again.
#pragma once

#include "gofer/net/span.h"

struct substitution {
	struct span from, to; // `from` is not empty, and has no control character
	bool was_used;
	const char *next; // for substitute's own use
};

// Adds `text` to `out`. The earliest match wins, and of those the longest. If `more_follows`, an end that may
// be the start of a match is left out, and its length is returned. Past `limit` bytes, `out` fails.
size_t substitute(struct substitution *list, size_t count, struct span text, bool more_follows, size_t limit,
		  struct buffer *out);
// How much of the end of `text` may be the start of a match. It goes by the kind of the characters, never by
// a comparison: the workload sees what is held back, and could otherwise guess a secret letter by letter.
size_t substitution_open_end(const struct substitution *list, size_t count, struct span text);
