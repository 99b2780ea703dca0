// A node of tmpfs, as its parts share it. Folders keep nothing here: their names are resident in the VFS's
// cache.
#pragma once

#include "sentry/fs/tmp/content.h"
#include "sentry/vfs/file.h"

#ifndef F_SEAL_EXEC
#define F_SEAL_EXEC 0x20
#endif

struct tmp_node {
	struct inode inode; // its mutex orders a regular file's writes
	struct content content;
	char *target; // of a symlink
	struct list xattrs;
	unsigned open_files;
	unsigned seals; // F_SEAL_*
};

static inline struct tmp_node *tmp_node_of(const struct inode *inode)
{
	return container_of(inode, struct tmp_node, inode);
}

// The operations on a regular file.
int tmp_open(struct inode *inode, int flags, struct file **out);
int tmp_resize(struct tmp_node *node, struct task *task, off_t size);
// Copies the content's size and blocks into the attributes.
void tmp_show_content(struct tmp_node *node);

int tmp_get_xattr(struct dentry *dentry, const char *name, struct buffer *value);
int tmp_list_xattrs(struct dentry *dentry, struct buffer *names);
int tmp_set_xattr(struct dentry *dentry, const char *name, const void *value, size_t size, int flags);
void tmp_free_xattrs(struct tmp_node *node);
