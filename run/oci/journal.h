// What the runtime has to say, in the file and the format that --log and --log-format choose. An engine reads
// the last error from there. Stderr may be the container's, so nothing but errors goes to it unasked.
#pragma once

#include "base/failure.h"

// `path` and `format` may be NULL.
MUST_CHECK int journal_open(const char *path, const char *format, bool debugs, struct failure *failure);
// To the file, and to stderr.
void journal_error(const char *text);
// To the file alone, if there is one.
void journal_add(const char *level, const char *text);
PRINTF_LIKE(1, 2) void journal_warning(const char *format, ...);
