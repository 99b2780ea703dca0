// Tells HTTP from other protocols by a connection's first line, on ports where both may pass. It takes for
// HTTP whatever a lenient server might. Zeroed means new.
#pragma once

#include "gofer/net/span.h"

enum greeting_kind {
	GREETING_UNDECIDED,
	GREETING_HTTP,
	GREETING_OTHER,
};

struct greeting {
	enum greeting_kind kind;
	enum {
		BEFORE_FIRST_WORD,
		IN_FIRST_WORD,
		AFTER_FIRST_WORD,
	} place;
	size_t matched; // of " HTTP/"
};

// Reads on from where the last call ended.
enum greeting_kind greeting_read(struct greeting *greeting, struct span more);
// Whether the first bytes could be the start of a request with a common method, and so are worth a wait.
bool greeting_is_like_http(struct span start);
