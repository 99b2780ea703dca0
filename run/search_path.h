// The files that a command's name may stand for, in the order in which a shell tries them.
#pragma once

#include <limits.h>

#include "base/macros.h"

struct search_path {
	const char *name;
	const char *folders; // those still to try; NULL at the end
};

// `folders` is the value of PATH, or NULL. A name with a slash stands for itself alone.
struct search_path search_path_of(const char *name, const char *folders);
bool search_path_next(struct search_path *search, char out[PATH_MAX]);
