// Making host files: empty ones, and copies. A copy shares nothing with its source, so no descriptor that the
// workload holds can change it.
#pragma once

#include "gofer/fs/tree.h"

// What to make.
struct blueprint {
	mode_t mode;        // with the type: a regular file, a folder or a symlink
	int access;         // with which a regular file is opened
	const char *target; // of a symlink
};

// -EEXIST if the place is taken. Gives the descriptor of a regular file, and else 0.
MUST_CHECK int copy_make(const struct place *place, const struct blueprint *blueprint);
// Makes a file with the source's type, mode, times and user attributes, and with its content if that is
// wanted. A folder's copy is empty. On failure nothing is left.
MUST_CHECK int copy_file(const struct fs_gofer *gofer, const struct found *source, bool with_content,
			 const struct place *place);
// Adds a regular file's content to `out`. -EFBIG if it has more than `limit` bytes.
MUST_CHECK int copy_to_memory(const struct fs_gofer *gofer, const struct found *source, size_t limit,
			      struct buffer *out);
