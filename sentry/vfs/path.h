// Places in the tree of mounts, and the walk from text to a place. Symlinks and ".." resolve here, in the
// workload's view. Everything that walks may sleep. A NULL task is the Sentry itself, at the root.
#pragma once

#include <fcntl.h>
#include <limits.h>

#include "gofer/wire/purpose.h"
#include "sentry/vfs/dentry.h"

// Holds a reference to the dentry. Mounts are never freed.
struct path {
	struct mount *mount;
	struct dentry *dentry;
};

struct path path_get(const struct path *path);
// Leaves it zeroed, and takes a zeroed one. May sleep.
void path_put(struct path *path);
#define SCOPED_PATH __attribute__((cleanup(path_put)))

static inline struct inode *path_inode(const struct path *path)
{
	return path->dentry->inode;
}

static inline bool path_equals(const struct path *a, const struct path *b)
{
	return a->dentry == b->dentry && a->mount == b->mount;
}

// Adds the text that /proc shows: an absolute path as `task` sees it, perhaps ending in " (deleted)", or the
// name of a file that has no path, such as "pipe:[7]".
void path_format(struct task *task, const struct path *path, struct buffer *out);

// A path as a syscall gives it. `folder_fd` may be AT_FDCWD.
struct location {
	struct task *task;
	int folder_fd;
	const char *text;
};

static inline struct location location_at_cwd(struct task *task, const char *text)
{
	return (struct location){task, AT_FDCWD, text};
}

// `flags` are AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH; others are ignored.
MUST_CHECK int path_lookup(struct location location, int flags, struct path *out);
// The same for a call that does more than read, so that a miss is recorded as what it was.
MUST_CHECK int path_lookup_for(enum purpose purpose, struct location location, int flags, struct path *out);

// open(2), without the descriptor.
MUST_CHECK int path_open(struct location location, int flags, mode_t mode, struct file **out);
// Opens a place that has been found, with the same checks.
MUST_CHECK int path_open_found(struct task *task, const struct path *path, int flags, struct file **out);
// Opens a regular file for reading if the task may execute it, and bars writers (ETXTBSY) until the file is
// released. `flags` are those of path_lookup.
MUST_CHECK int path_open_executable(struct location location, int flags, struct file **out);

// mknod(2), or mkdir(2) for S_IFDIR. Applies the umask. `out` may be NULL.
MUST_CHECK int path_make(struct location location, mode_t mode, dev_t device, struct path *out);

// Checks R_OK, W_OK and X_OK against the mode and the task's file-system ids and capabilities: 0 or -EACCES.
MUST_CHECK int inode_permit(struct task *task, const struct inode *inode, int access);
// Brings the attributes up to date and copies them.
MUST_CHECK int path_attributes(struct task *task, const struct path *path, struct attributes *out);
