// The one writer of text that someone else chose, such as a file name. Control characters, bidirectional
// marks, bad UTF-8 and the backslash come out as \n, \x1b, \u202e and \\, so the result is valid UTF-8 on one
// line that cannot steer a terminal, and different inputs stay different.
#pragma once

#include "base/buffer.h"

void escape_add(struct buffer *out, const void *text, size_t length);
// The same between double quotes, which are escaped too.
void escape_add_quoted(struct buffer *out, const void *text, size_t length);

// For messages: `log_error("no %s", escaped(name).text)`. A long text is cut short with "...". The result
// lasts until the end of the statement.
struct escaped {
	char text[320];
};

struct escaped escaped(const char *text);

// The length of the well-formed UTF-8 character that starts `text`, or 0.
size_t utf8_decode(const void *text, size_t length, uint32_t *character);
