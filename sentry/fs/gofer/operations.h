// The inode operations of a grant, which gofer.c puts into their table.
#pragma once

#include "sentry/fs/gofer/host_file.h"
#include "sentry/vfs/file.h"

// lookup.c
int gofer_lookup(const struct lookup *lookup, struct dentry **out);
int gofer_list(struct task *task, struct dentry *folder, struct listing *listing);
int gofer_read_link(struct task *task, struct dentry *dentry, struct buffer *target);

// entries.c
int gofer_create(struct creation *creation);
int gofer_link(struct dentry *source, struct dentry *folder, struct name name);
int gofer_remove(struct dentry *dentry);
int gofer_rename(const struct renaming *renaming);
int gofer_sync_folder(struct dentry *folder);

// attributes.c
int gofer_refresh(struct task *task, struct dentry *dentry);
int gofer_change(struct task *task, struct dentry *dentry, const struct attribute_change *change);
int gofer_usage(struct dentry *dentry, struct statfs *out);
int gofer_get_xattr(struct dentry *dentry, const char *name, struct buffer *value);
int gofer_list_xattrs(struct dentry *dentry, struct buffer *names);
int gofer_set_xattr(struct dentry *dentry, const char *name, const void *value, size_t size, int flags);

// file.c
int gofer_open(struct task *task, struct dentry *dentry, int flags, struct file **out);
// An open file with its own reference to `host`, which belongs to a node.
MUST_CHECK int gofer_file_new(struct host_file *host, int flags, struct file **out);
// Borrowed; NULL for a file of another kind.
struct host_file *gofer_file_host(const struct file *file);

// lock.c
int gofer_lock(struct file *file, struct host_lock *lock);
int gofer_lock_folder(struct dentry *folder, short type);
