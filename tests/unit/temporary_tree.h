// A folder of a test's own. Both give 0, or -1 on failure.
#pragma once

#include <limits.h>

// Makes it the current folder, and gives its path, which has no symlink in it.
int temporary_tree_enter(char path[PATH_MAX]);
// With all that is in it, whatever the modes and the depth. Follows no symlink.
int temporary_tree_remove(const char *path);
