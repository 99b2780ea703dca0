// Linux's rules on who may do what to a file, by its mode and the task's emulated credentials. They give
// early answers only: the gofer decides what happens to a host file. A NULL task has every right.
#pragma once

#include "sentry/task/credentials.h"
#include "sentry/vfs/path.h"

// As inode_permit, for other credentials than a task's own; NULL ones have every right.
MUST_CHECK int inode_permit_as(const struct credentials *credentials, const struct inode *inode, int access);
// Whether the task owns the file, or has CAP_FOWNER.
bool inode_is_owned_by(const struct inode *inode, const struct task *task);
// Whether the task may leave the set-group-id bit on a file of this group.
bool may_keep_setgid(const struct task *task, gid_t gid);
// The set-id bits that a change of owner or content takes from a file.
mode_t inode_fragile_bits(const struct inode *inode, const struct task *task);

// Whether the task may add a name to a folder, and take one from it.
MUST_CHECK int permit_new_name(struct task *task, const struct dentry *folder);
MUST_CHECK int permit_removal(struct task *task, const struct dentry *dentry);

// faccessat2(2).
MUST_CHECK int path_access(struct location location, int access, int flags);

// For an attempt to change the file at `path`, or `name` in that folder if it is not NULL: 0, or -EROFS,
// which goes on record.
MUST_CHECK int permit_change(const struct path *path, const struct name *name);
