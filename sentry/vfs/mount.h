// The table of mounts. It is built at boot, in a fiber, and never changes while the workload runs. The root
// starts as an empty, read-only folder in memory. Whatever is added gets the folders above it made, in the
// Sentry alone, so they list only what was granted; only in MOUNT_HOME are they real, and take files. Add
// outer mounts before those inside them. Paths are absolute, and symlinks among their folders are followed.
#pragma once

#include "sentry/vfs/path.h"

enum {
	MOUNT_READ_ONLY = 1 << 0,
	MOUNT_NO_EXEC = 1 << 1,
	MOUNT_DEVICES = 1 << 2, // without it, device nodes cannot be opened
	MOUNT_SET_ID = 1 << 3,  // without it, a program's set-id bits count for nothing
	MOUNT_SYSTEM = 1 << 4,  // the host's programs and libraries
	MOUNT_HOME = 1 << 5,    // the lasting home, which stands where the caller's own would be
};

struct mount {
	struct list_node link;
	int id;
	unsigned flags; // MOUNT_*
	struct dentry *root;
	struct path point; // zeroed for the root, and for the mount of files that no path leads to
};

// Call it first.
MUST_CHECK int mounts_init(void);
// From now on, what is missing on the way to a mount is made in its file system, where that can be written,
// so that such a folder takes files.
void mounts_make_real_points(void);
// Mounts a folder or a single file, at "/" too, and takes its own reference to `root`. A later mount at the
// same path hides the earlier.
MUST_CHECK int mount_add(const char *at, struct inode *root, unsigned flags);
// Made-up entries, owned by root. Each hides whatever a host folder has under that name, but for a folder,
// which is made only if it is missing.
MUST_CHECK int mount_add_folder(const char *at);
MUST_CHECK int mount_add_symlink(const char *at, const char *target);
MUST_CHECK int mount_add_socket(const char *at);
MUST_CHECK int mount_add_file(const char *at, const void *content, size_t size);

// Each of these two covers what is at `at`, and does nothing if there is nothing.
// With an empty folder or the null device.
MUST_CHECK int mount_mask(const char *at);
MUST_CHECK int mount_read_only(const char *at);
// As mount_add for an empty scratch folder, which is given a copy of the folders, files and symlinks it
// hides.
MUST_CHECK int mount_add_copy(const char *at, struct inode *root, unsigned flags);

// Borrowed.
struct path mounts_root(void);
// In the order they were added: the first if `mount` is NULL, and NULL after the last.
const struct mount *mounts_next(const struct mount *mount);

// ---- For the VFS alone.

// Steps into whatever is mounted on `path`. Neither takes nor drops references.
void mount_enter(struct path *path);
// 0, or -EROFS.
MUST_CHECK int mount_permit_write(const struct mount *mount);
