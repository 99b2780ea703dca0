// Reads a small text file as editors save it, and gives plain UTF-8 with Unix line ends.
#pragma once

#include "base/buffer.h"
#include "base/failure.h"

#define TEXT_FILE_MAX MIB

// Takes pipes too. The failure names the file.
MUST_CHECK int text_file_read(const char *path, struct buffer *out, struct failure *failure);
MUST_CHECK int text_file_read_up_to(const char *path, size_t limit, struct buffer *out,
				    struct failure *failure);
bool text_has_utf16_mark(const struct buffer *text);
// Drops a byte-order mark, converts marked UTF-16, and turns CRLF and CR into LF. Refuses a NUL.
MUST_CHECK int text_normalize(struct buffer *text, struct failure *failure);
