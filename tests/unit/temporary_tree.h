// A folder of a test's own. Both give 0, or -1 on failure.
#pragma once

#include <limits.h>

// Makes it in `parent`, and gives its path, which has no symlink in it.
int temporary_tree_make(const char *parent, char path[PATH_MAX]);
// With all that is in it, whatever the modes and the depth. Follows no symlink.
int temporary_tree_remove(const char *path);
