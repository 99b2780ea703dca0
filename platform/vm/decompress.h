// Undoes gzip, xz, zstd and lz4, by the system's own programs: a host has those that its kernel needs, and
// their results are cached. Each gives -ENOPKG if the program is missing.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

// Writes to the file `out`. -ENOEXEC if the bytes are in none of those formats, or damaged.
MUST_CHECK int decompress(struct cursor packed, int out);
// Adds a file's content to `out`, which it may have in one of those formats or as it is.
MUST_CHECK int read_decompressed(const char *path, struct buffer *out);
