// Git's index. Git checks a path when it adds it there, but believes every one that it reads: an index that
// lists .git/hooks/x or ../x has `git checkout .` write that file.
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

// A larger one is held whole.
#define GIT_MAX_INDEX_SIZE (128 * MIB)

// False if it has a path that git would not have added, or if that cannot be told. The paths that a sparse
// one leaves to git's trees are checked by git, when it adds them.
bool git_index_is_harmless(const struct buffer *index);

// A negative errno ends the visit, and is its result. The names are not checked, and some may be nonsense.
typedef int git_index_visitor(void *context, const char *name, mode_t mode, bool is_well_formed);
MUST_CHECK int git_index_visit(const struct buffer *index, git_index_visitor *visit, void *context);
