// Making, removing and moving names. Each function is its syscall, with Linux's order of checks, and may
// sleep. A folder's names change under its inode's mutex, one at a time.
#pragma once

#include "sentry/vfs/path.h"

struct walk;

MUST_CHECK int path_symlink(struct location location, const char *target);
MUST_CHECK int path_link(const struct path *source, struct location location);
MUST_CHECK int path_unlink(struct location location);
MUST_CHECK int path_rmdir(struct location location);
// `flags` are RENAME_NOREPLACE or RENAME_EXCHANGE.
MUST_CHECK int path_rename(struct location from, struct location to, unsigned flags);
MUST_CHECK int path_read_link(struct task *task, const struct path *path, struct buffer *target);

// ---- For the VFS alone.

// Makes the walk's last name. Of `creation`, the caller sets the mode, device, target and open flags.
MUST_CHECK int name_create(struct walk *walk, struct creation *creation, struct path *out);
// The same for O_TMPFILE, in the folder that the walk has reached.
MUST_CHECK int name_create_unlinked(struct walk *walk, struct creation *creation, struct path *out);
// Gives a node that lives in the Sentry a name, with no checks.
MUST_CHECK int name_add_resident(struct dentry *folder, struct name name, struct inode *inode,
				 struct dentry **out);
// Keeps a folder's times and link count right when a resident name comes (1) or goes (-1).
void name_count_resident(struct dentry *folder, const struct inode *inode, int change);
// Takes a name away, with no checks, and leaves the cache to the caller.
MUST_CHECK int name_unlink(struct dentry *dentry);
// Records that a name is known to lead nowhere.
void name_record_miss(struct dentry *folder, struct name name);
