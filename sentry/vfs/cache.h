// How the VFS itself rearranges the name cache of dentry.h. Nothing here sleeps: what falls out of the tree
// is freed by the next dentry_put.
#pragma once

#include "sentry/vfs/dentry.h"

// An entry outside the tree, with one reference, or NULL. It takes its own references to `folder` and
// `inode`, either of which may be NULL.
MUST_CHECK struct dentry *dentry_new(struct dentry *folder, struct name name, struct inode *inode);
// Puts a new entry in the place of whatever has its name.
void dentry_attach_resident(struct dentry *dentry);
// Takes a name out of the tree, with everything below it.
void dentry_detach(struct dentry *dentry);
// Puts an entry in the place of whatever has another name. Takes over `text`, which is allocated.
void dentry_move(struct dentry *dentry, struct dentry *folder, char *text);
// Swaps the places of two entries. Each takes over the allocated text of its new name.
void dentry_exchange(struct dentry *first, char *first_text, struct dentry *second, char *second_text);
// Keeps an entry and those above it for good, whatever their file system says later.
void dentry_pin(struct dentry *dentry);

bool dentry_is_within(const struct dentry *dentry, const struct dentry *ancestor);
bool dentry_has_residents(const struct dentry *folder);

// Only for an entry in the tree.
static inline bool dentry_is_fresh(const struct dentry *dentry, nanos now)
{
	return nanos_add(dentry->known_at, dentry->parent->inode->filesystem->name_lifetime) > now;
}

// Whether no file system is ever asked about the names in this folder.
static inline bool dentry_holds_only_residents(const struct dentry *folder)
{
	return !folder->inode->ops->lookup;
}
