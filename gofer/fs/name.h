// Where the bytes of a request become names. Anything invalid fails the cursor, so a request that has passed
// cursor_finished holds only names that lie inside a grant and have one spelling.
#pragma once

#include "gofer/fs/gofer.h"

struct file_name {
	const struct root *root;
	const char *path; // below the root, or ""; points into the request
};

// An existing file, by handle or else by name.
struct object {
	uint64_t handle;
	struct file_name name;
	uint64_t inode; // what the name must lead to, or 0
};

// Whether it is "", or a relative path with no empty, "." or ".." part.
bool name_is_plain(const char *path);
// What follows `folder` in `path`: "" if they are equal, NULL if it lies elsewhere. Both are plain.
const char *name_below(const char *path, const char *folder);

// A plain path.
const char *name_read_path(struct cursor *cursor);
struct file_name name_read(const struct fs_gofer *gofer, struct cursor *cursor);
struct object name_read_object(const struct fs_gofer *gofer, struct cursor *cursor);

// Each gives NULL if there is no memory. The last is the whole path on the host.
MUST_CHECK char *name_join(const char *folder, const char *rest);
MUST_CHECK char *name_parent(const char *path);
MUST_CHECK char *name_on_host(struct file_name name);
// The reverse, in the deepest grant; its root is NULL if there is none. It points into `path`.
struct file_name name_of_host_path(const struct fs_gofer *gofer, const char *path);
