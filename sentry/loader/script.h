// The `#!` line of a script, read by Linux's rules.
#pragma once

#include "base/macros.h"

// No more of a file than this is looked at.
#define SCRIPT_LINE_SIZE 256

struct script_line {
	char text[SCRIPT_LINE_SIZE];
	const char *interpreter; // within `text`
	const char *argument;    // the rest of the line as one word, or NULL
};

// Both take the first SCRIPT_LINE_SIZE bytes of a file, padded with zeros.
bool is_script(const char *head);
// -ENOEXEC if the interpreter's name is missing or may have been cut short.
MUST_CHECK int script_line_parse(struct script_line *line, const char *head);
