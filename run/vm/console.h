// What the monitor and the guest's kernel print. It is shown to nobody, but one line of it explains a
// failure.
#pragma once

#include "base/escape.h"

// Zero it and set `fd`, which does not block.
struct console {
	int fd; // -1 once it has ended
	char line[256], telling[256];
	size_t length;
	bool has_cause;
};

// Takes in a bounded amount. False if there was nothing.
bool console_read(struct console *console);
// The first line that tells of a fatal error, or else the last.
struct escaped console_explanation(struct console *console);
