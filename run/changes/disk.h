// Host files, reached without following any symlink. Each gives 0, or a descriptor, or a negative errno.
// Paths are plain and relative to `folder`, and "" is that folder itself.
#pragma once

#include <sys/stat.h>

#include "base/strings.h"

// `path` may be absolute too, and of any length.
MUST_CHECK int disk_open(int folder, const char *path, int flags);
// Opens the folder that `path` lies in, and points `name` at its last part.
MUST_CHECK int disk_open_parent(int folder, const char *path, const char **name);
// Opens an absolute path for reading, and makes what is missing of it, for its owner alone.
MUST_CHECK int disk_make_folders(const char *path);
// Where there is nothing, or a symlink is in the way, it succeeds with a mode of 0.
MUST_CHECK int disk_stat(int folder, const char *path, struct stat *out);
// Adds the names in a folder, sorted.
MUST_CHECK int disk_list(int folder, const char *path, struct strings *out);
