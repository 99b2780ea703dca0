// Files as a file system holds them, and the operations that each file system provides. A file system embeds
// `struct inode` in its own struct. Before it calls an operation, the VFS has checked the arguments, the
// file's type, the permissions and the mount's flags; afterwards it updates the name cache and tells the
// watchers. Every operation may sleep. A NULL task is the Sentry itself, which has every right.
#pragma once

#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/buffer.h"
#include "base/ref.h"
#include "platform/fiber.h"

struct dentry;
struct file;
struct inode;
struct listing;
struct path;
struct task;

// One component of a path: not empty, with no '/' or NUL in it. A NUL need not follow it.
struct name {
	const char *text;
	size_t length;
};

struct attributes {
	mode_t mode;
	uid_t uid;
	gid_t gid;
	uint32_t links;
	uint64_t number;
	dev_t device;         // st_dev
	dev_t special_device; // st_rdev
	int64_t size, blocks;
	struct timespec accessed, modified, changed, born; // `born` is zero if unknown
};

enum {
	CHANGE_MODE = 1 << 0,
	CHANGE_UID = 1 << 1,
	CHANGE_GID = 1 << 2,
	CHANGE_SIZE = 1 << 3,
	CHANGE_ACCESSED = 1 << 4,
	CHANGE_MODIFIED = 1 << 5,
};

struct attribute_change {
	unsigned fields; // CHANGE_*
	mode_t mode;     // without the type
	uid_t uid;
	gid_t gid;
	off_t size;
	struct timespec accessed, modified; // tv_nsec may be UTIME_NOW
	struct file *file;                  // the open file that the change came through, or NULL
};

// A name that the cache lacks, or holds stale.
struct lookup {
	struct task *task;
	struct dentry *folder;
	struct name name;
	const char *rest; // what the walk goes on with: "" or "/..."; may hold ".", ".." and repeated slashes
	int open_flags;   // how the end of the path is about to be opened; O_PATH if it is not
};

struct creation {
	struct task *task;
	struct dentry *folder;
	struct name name; // empty for O_TMPFILE
	mode_t mode;      // with the type; the umask is applied
	uid_t uid;
	gid_t gid;
	dev_t special_device;
	const char *target; // of a symlink
	int open_flags;     // how a regular file is about to be opened; O_PATH if it is not

	struct inode *inode; // out: a reference
	struct file *opened; // out, optional: saves the call of `open`
};

struct renaming {
	struct dentry *source;
	struct dentry *folder;
	struct name name;
	struct dentry *target; // what has that name now, or NULL
	unsigned flags;        // RENAME_NOREPLACE or RENAME_EXCHANGE
};

// A missing operation fails as it does on Linux, unless it says otherwise.
struct inode_ops {
	// Answers with dentry_fill, misses too, and may fill names further along the path. -ENOENT is a miss
	// that is not cached. Without it, a folder has only its resident names (dentry.h).
	int (*lookup)(const struct lookup *lookup, struct dentry **out);
	// Adds each name but "." and ".." with listing_add (folder.h). Optional in the same way.
	int (*list)(struct task *task, struct dentry *folder, struct listing *listing);
	// Optional: brings `attributes` up to date, before a stat.
	int (*refresh)(struct task *task, struct dentry *dentry);
	// Optional: a further refusal of R_OK, W_OK or X_OK, asked by access(2) alone.
	int (*permit)(struct task *task, struct dentry *dentry, int access);
	// Makes a file with file_init. Not called for folders or O_PATH. Without it, FIFOs and devices go to
	// hooks.h. The VFS truncates afterwards, unless this takes O_TRUNC out of the file's flags.
	int (*open)(struct task *task, struct dentry *dentry, int flags, struct file **out);
	int (*read_link)(struct task *task, struct dentry *dentry, struct buffer *target);
	// Makes a symlink magic: following it leads straight to `out`, a new reference.
	int (*jump)(struct task *task, struct dentry *dentry, struct path *out);
	// Updates `attributes` too. inode_apply_change does that for a file that lives in the Sentry.
	int (*change)(struct task *task, struct dentry *dentry, const struct attribute_change *change);
	// Optional: fsync of a folder.
	int (*sync_folder)(struct dentry *folder);
	// Optional: flock of a folder on the host, as with file_ops.lock_host.
	int (*lock_folder)(struct dentry *folder, short type);

	// Called on the folder's inode. Each keeps the attributes of the inodes involved right, or stale.
	int (*create)(struct creation *creation);
	int (*link)(struct dentry *source, struct dentry *folder, struct name name);
	int (*remove)(struct dentry *dentry); // unlink or rmdir
	int (*rename)(const struct renaming *renaming);

	// Lists are names that each end in a NUL. A NULL `value` removes the attribute.
	int (*get_xattr)(struct dentry *dentry, const char *name, struct buffer *value);
	int (*list_xattrs)(struct dentry *dentry, struct buffer *names);
	int (*set_xattr)(struct dentry *dentry, const char *name, const void *value, size_t size, int flags);

	// After the last reference; frees the embedding struct.
	void (*release)(struct inode *inode);
};

// Lives as long as the Sentry.
struct filesystem {
	const char *type;    // as in /proc/mounts
	long magic;          // f_type
	dev_t device;        // from filesystem_new_device
	nanos name_lifetime; // how long a looked-up name is believed: 0 for not at all, up to NEVER
	bool is_settled;     // its names seldom change, so answers about them go on the bulletin
			     // (shortcut/answers.h)
	// Optional: fills in the counts of a statfs.
	int (*usage)(struct dentry *dentry, struct statfs *out);
	struct fiber_mutex renaming;
};

struct inode {
	struct ref ref;
	const struct inode_ops *ops;
	struct filesystem *filesystem;
	struct attributes attributes;
	void *fifo; // for fifo_open to keep the pipe in while it is open

	// The VFS's own.
	struct fiber_mutex changing; // held while a folder's names change
	int readers, writers;        // open files; `writers` is negative while the file is being executed
	bool linkable;               // made by O_TMPFILE without O_EXCL, and not yet linked
	struct list watches;
	struct inode_locks *locks;
};

dev_t filesystem_new_device(void);

// For a zeroed inode. Gives it one reference, one link, a fresh number, and the present time.
void inode_init(struct inode *inode, struct filesystem *filesystem, const struct inode_ops *ops, mode_t mode);
struct inode *inode_get(struct inode *inode);
// Takes NULL. May sleep.
void inode_put(struct inode *inode);

static inline void inode_release(struct inode **inode)
{
	inode_put(*inode);
}
#define SCOPED_INODE __attribute__((cleanup(inode_release)))

static inline bool inode_is_folder(const struct inode *inode)
{
	return S_ISDIR(inode->attributes.mode);
}

static inline bool inode_is_regular(const struct inode *inode)
{
	return S_ISREG(inode->attributes.mode);
}

static inline bool inode_is_symlink(const struct inode *inode)
{
	return S_ISLNK(inode->attributes.mode);
}

// The time that stamps files.
struct timespec inode_now(void);
// Stamps a change of content.
void inode_touch(struct inode *inode);
// Fits inode_ops.change. Changes every field asked for but the size.
int inode_apply_change(struct task *task, struct dentry *dentry, const struct attribute_change *change);
