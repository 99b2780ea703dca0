// Globs as in .gitignore: `*`, `?`, `[a-z]` and `\` within a name, `**` across folders, and a final slash for
// folders only. One with no other slash matches a name at any depth. Matching neither allocates nor recurses,
// and takes at most the product of the two lengths.
#pragma once

#include "base/buffer.h"

enum glob_flags {
	GLOB_IS_FOLDER = 1,   // the path names a folder
	GLOB_IGNORE_CASE = 2, // as a file system that folds case would, for the letters of ASCII
};

// Whether the glob matches exactly the first `length` bytes of `path`, which is relative and clean. A first
// "/" or "./" of the glob only anchors it.
bool glob_matches(const char *glob, const char *path, size_t length, unsigned flags);
// Whether it could match something strictly below that folder, which may be "".
bool glob_may_match_below(const char *glob, const char *folder, unsigned flags);
// Whether its first name must lie right at the anchor.
bool glob_is_anchored(const char *glob);
// Whether two names are one to a file system that folds case.
bool glob_same_name(const char *a, size_t a_length, const char *b, size_t b_length);

// NULL, or what is wrong with it.
const char *glob_problem(const char *glob);
// Adds a glob that matches only `text`.
void glob_add_literal(struct buffer *out, const char *text);
// How many leading bytes are whole names without a special character.
size_t glob_literal_length(const char *glob);
