// Files that are made from others, and kept until those change. An entry is whole or absent, whatever is
// killed when. Making one removes those that have not been used for a week.
#pragma once

#include "base/macros.h"

// Makes the folder if need be. Gives -1 unless it is this user's alone.
int cache_open(const char *path);
// Gives a descriptor of the entry of this kind for `sources`, a list of paths that ends with NULL. If there
// is none, `make` writes it. With a `cache` that is -1 or cannot be locked or written, it goes to a sealed
// memory file.
MUST_CHECK int cache_get(int cache, const char *kind, const char *const *sources,
			 int (*make)(void *context, int out), void *context);
