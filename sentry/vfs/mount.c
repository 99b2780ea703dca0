#include "sentry/vfs/mount.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "platform/platform.h"
#include "sentry/fs/tmp/tmpfs.h"
#include "sentry/vfs/cache.h"
#include "sentry/vfs/names.h"
#include "sentry/vfs/walk.h"

static struct list mounts;
static bool makes_real_points;

struct path mounts_root(void)
{
	struct mount *first = list_first(&mounts, struct mount, link);
	struct path root = {first, first->root};
	mount_enter(&root);
	return root;
}

const struct mount *mounts_next(const struct mount *mount)
{
	return mount ? list_next(mount, struct mount, link) : list_first(&mounts, struct mount, link);
}

void mount_enter(struct path *path)
{
	while (path->dentry->covered_by)
		*path = (struct path){path->dentry->covered_by, path->dentry->covered_by->root};
}

int mount_permit_write(const struct mount *mount)
{
	return mount->flags & MOUNT_READ_ONLY ? -EROFS : 0;
}

static int attach(const struct path *point, struct inode *root, unsigned flags)
{
	SCOPED_MEM struct mount *mount = mem_alloc(sizeof *mount);
	if (!mount || !(mount->root = dentry_new(NULL, name_of("/"), root)))
		return -ENOMEM;
	const struct mount *last = list_last(&mounts, struct mount, link);
	mount->id = last ? last->id + 1 : 1;
	mount->flags = flags;
	if (point) {
		dentry_pin(point->dentry);
		platform_next_epoch(true);
		point->dentry->covered_by = mount;
		mount->point = *point;
	}
	list_append(&mounts, &TAKE(mount)->link);
	return 0;
}

int mounts_init(void)
{
	SCOPED_INODE struct inode *root = NULL;
	int error = tmpfs_new(0755, 0, 0, &root);
	if (error)
		return error;
	root->filesystem->is_settled = true;
	return attach(NULL, root, MOUNT_READ_ONLY);
}

// Gives a new node the walk's name, whatever had it before.
static int add_resident(struct walk *walk, mode_t mode, const char *target)
{
	struct dentry *folder = walk->at.dentry;
	struct creation creation = {.folder = folder, .name = walk->name, .mode = mode, .target = target};
	if (S_ISDIR(mode) && dentry_holds_only_residents(folder)) {
		// The folders above a grant in a scratch folder are as much the workload's as the rest of it.
		creation.uid = folder->inode->attributes.uid;
		creation.gid = folder->inode->attributes.gid;
	}
	int error = tmpfs_create(&creation);
	if (error)
		return error;
	SCOPED_INODE struct inode *inode = creation.inode;
	SCOPED_DENTRY struct dentry *dentry = NULL;
	error = name_add_resident(folder, walk->name, inode, &dentry);
	if (!error)
		dentry_pin(folder);
	return error;
}

void mounts_make_real_points(void)
{
	makes_real_points = true;
}

static int add_missing(struct walk *walk, mode_t mode, bool is_real)
{
	if (!is_real || dentry_holds_only_residents(walk->at.dentry) ||
	    mount_permit_write(walk->at.mount) < 0)
		return add_resident(walk, mode, NULL);
	SCOPED_PATH struct path made = {0};
	struct creation creation = {.mode = mode, .open_flags = O_PATH};
	if (walk->at.mount->flags & MOUNT_HOME) {
		creation.uid = path_inode(&walk->at)->attributes.uid;
		creation.gid = path_inode(&walk->at)->attributes.gid;
	}
	int error = name_create(walk, &creation, &made);
	file_put(creation.opened);
	// Another run, or another container of the pod, may be making the same.
	return error && error != -EEXIST ? add_resident(walk, mode, NULL) : 0;
}

// Walks to the folder of the last name, making what is missing on the way.
static int make_folders_above(struct walk *walk)
{
	int error;
	while ((error = walk_to_parent(walk)) == -ENOENT && walk->name.length > 0) {
		// A symlink in the home may be an earlier workload's, which must not choose what is made.
		bool is_in_home = (walk->at.mount->flags & MOUNT_HOME) && walk->links_followed == 0;
		error = add_missing(walk, S_IFDIR | 0755, makes_real_points || is_in_home);
		if (error)
			break;
		walk->rest = walk->name.text;
	}
	return error;
}

// Walks to the end, where it makes a node with `mode` if there is nothing.
static int find_or_make(struct walk *walk, mode_t mode)
{
	int result;
	do {
		result = make_folders_above(walk);
		if (result)
			return result;
		result = walk_last_step(walk, true);
		if (result == -ENOENT && (result = add_missing(walk, mode, makes_real_points)) == 0)
			result = walk_last_step(walk, true);
	} while (result == WALK_ON);
	return result;
}

int mount_add(const char *at, struct inode *root, unsigned flags)
{
	bool is_folder = inode_is_folder(root);
	SCOPED_WALK struct walk walk = walk_for(location_at_cwd(NULL, at));
	int error = find_or_make(&walk, is_folder ? S_IFDIR | 0755 : S_IFREG | 0644);
	if (error)
		return error;
	if (inode_is_folder(path_inode(&walk.at)) != is_folder)
		return is_folder ? -ENOTDIR : -EISDIR;
	return attach(&walk.at, root, flags);
}

int mount_add_folder(const char *at)
{
	SCOPED_WALK struct walk walk = walk_for(location_at_cwd(NULL, at));
	return find_or_make(&walk, S_IFDIR | 0755);
}

static int make_up(struct walk *walk, mode_t mode, const char *target)
{
	int error = make_folders_above(walk);
	if (error)
		return error;
	return walk_name_is_plain(walk) ? add_resident(walk, mode, target) : -EISDIR;
}

int mount_add_symlink(const char *at, const char *target)
{
	SCOPED_WALK struct walk walk = walk_for(location_at_cwd(NULL, at));
	return make_up(&walk, S_IFLNK | 0777, target);
}

int mount_add_socket(const char *at)
{
	SCOPED_WALK struct walk walk = walk_for(location_at_cwd(NULL, at));
	return make_up(&walk, S_IFSOCK | 0666, NULL);
}

int mount_add_file(const char *at, const void *content, size_t size)
{
	SCOPED_WALK struct walk walk = walk_for(location_at_cwd(NULL, at));
	int error = make_up(&walk, S_IFREG | 0644, NULL);
	return error ? error : tmpfs_fill(dentry_peek(walk.at.dentry, walk.name)->inode, content, size);
}
