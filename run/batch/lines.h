// Reads a file or a pipe of any length line by line, as editors save it: with or without a byte-order mark,
// in UTF-8 or marked UTF-16, and with LF, CRLF or CR. It holds one line at a time.
#pragma once

#include <iconv.h>

#include "base/buffer.h"

#define LINE_MAX_BYTES (64 * MIB)

// Zero it, then set `fd`, which stays the caller's.
struct line_reader {
	int fd;
	bool is_unbounded;       // set it too, to take lines above LINE_MAX_BYTES
	struct buffer raw, text; // before and after decoding
	size_t start, scanned;   // in `text`: of the next line, and how far that has no end
	uint64_t lines;
	iconv_t converter; // NULL for UTF-8
	bool knows_encoding, at_end, after_cr, is_skipping;
};

struct line {
	const char *text; // without blanks before it, and never empty, unless it is too long
	size_t length;
	uint64_t number;
	bool is_too_long;
};

// Reads once, so it waits only if the descriptor is not readable. Invalidates the last line.
MUST_CHECK int line_reader_fill(struct line_reader *reader);
// The next line among those read so far. After false, fill it, unless it is `at_end`.
bool line_reader_take(struct line_reader *reader, struct line *out);
// Both of these: 1 with a line, 0 at the end, or a negative errno.
MUST_CHECK int line_reader_next(struct line_reader *reader, struct line *out);
void line_reader_free(struct line_reader *reader);
#define SCOPED_LINE_READER __attribute__((cleanup(line_reader_free)))

// Counts the lines of a regular file from its offset on, which it restores. A negative errno for any other.
int64_t lines_count(int fd);
