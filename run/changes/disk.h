// Host files, reached without following any symlink. Each gives 0, or a descriptor, or a negative errno.
// Paths are plain and relative to `folder`, and "" is that folder itself.
#pragma once

#include <sys/stat.h>

#include "base/strings.h"
#include "gofer/fs/layer/format.h"

// `path` may be absolute too, and of any length.
MUST_CHECK int disk_open(int folder, const char *path, int flags);
// Opens the folder that `path` lies in, and points `name` at its last part.
MUST_CHECK int disk_open_parent(int folder, const char *path, const char **name);
// Opens an absolute path for reading, and makes what is missing of it, for its owner alone.
MUST_CHECK int disk_make_folders(const char *path);
// Where there is nothing, or a symlink is in the way, it succeeds with a mode of 0.
MUST_CHECK int disk_stamp(int folder, const char *path, struct host_stamp *out);
// Opens a regular file for reading, and nothing else: a FIFO or a device is -EINVAL.
MUST_CHECK int disk_open_file(int folder, const char *path);
// Adds a regular file's bytes or a symlink's target. -EFBIG past `limit`.
MUST_CHECK int disk_read(int folder, const char *path, uint64_t limit, struct buffer *out);
// Makes a new file with these bytes, for its owner alone.
MUST_CHECK int disk_write(int folder, const char *name, const struct buffer *bytes);
// Adds the names in a folder, sorted.
MUST_CHECK int disk_list(int folder, const char *path, struct strings *out);

// Whether two stamps are of the same file, with no change between them.
bool stamps_are_equal(const struct host_stamp *a, const struct host_stamp *b);
