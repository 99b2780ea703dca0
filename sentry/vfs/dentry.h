// The name cache: a tree of names, each leading to an inode or recording a miss. Names that a file system was
// asked for expire, and those not in use are evicted past a bound. A resident name does neither, for it
// exists nowhere else: every name in tmpfs, and the FIFOs, sockets and mount points that the Sentry keeps in
// a host folder. Nothing here sleeps but dentry_put.
#pragma once

#include "base/hash.h"
#include "sentry/vfs/inode.h"

struct dentry {
	struct inode *inode;   // NULL for a miss; never changes
	struct dentry *parent; // NULL for the root of a mount; kept after the name is removed
	struct name name;      // followed by a NUL; a rename changes it and `parent`

	// The VFS's own.
	uint32_t users;
	bool attached, resident;
	nanos known_at;
	struct mount *covered_by;
	struct hash_node by_name;
	struct list_node sibling, unused;
	struct list children;
	char first_name[];
};

struct name name_of(const char *text);
bool name_is(struct name name, const char *text);

struct dentry *dentry_get(struct dentry *dentry);
// Takes NULL. May sleep.
void dentry_put(struct dentry *dentry);

static inline void dentry_release(struct dentry **dentry)
{
	dentry_put(*dentry);
}
#define SCOPED_DENTRY __attribute__((cleanup(dentry_release)))

// Records what a file system found under a name: an inode, of which it takes its own reference, or NULL for a
// miss. `asked_at` is clock_now() from before the question was sent; what the cache has learned since then
// wins. Gives a reference to the entry that stands, or NULL if there is no memory. To keep a folder's cached
// content, pass the inode that dentry_peek shows whenever it is still the same file.
MUST_CHECK struct dentry *dentry_fill(struct dentry *folder, struct name name, struct inode *inode,
				      nanos asked_at);
// The cached entry, stale or not, or NULL. Borrowed.
struct dentry *dentry_peek(const struct dentry *folder, struct name name);
// The file system has said the same of it again.
void dentry_renew(struct dentry *dentry, nanos asked_at);
// Makes the next walk ask for this name again.
void dentry_expire(struct dentry *dentry);

// True once the name is known to be unlinked or replaced.
static inline bool dentry_is_removed(const struct dentry *dentry)
{
	return dentry->parent && !dentry->attached;
}

// Adds the path below `top`, or below the root of its mount if that is NULL: "/a/b", or nothing for the top.
void dentry_format(const struct dentry *dentry, const struct dentry *top, struct buffer *out);
