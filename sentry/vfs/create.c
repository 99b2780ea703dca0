// New names: files, folders, nodes, symlinks and hard links.
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "sentry/fs/tmp/tmpfs.h"
#include "sentry/task/task.h"
#include "sentry/vfs/cache.h"
#include "sentry/vfs/fs_context.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/names.h"
#include "sentry/vfs/permission.h"
#include "sentry/vfs/walk.h"
#include "sentry/vfs/watch.h"

void name_count_resident(struct dentry *folder, const struct inode *inode, int change)
{
	// Any other folder's attributes are its file system's to keep.
	if (!dentry_holds_only_residents(folder))
		return;
	if (inode_is_folder(inode))
		folder->inode->attributes.links += change;
	inode_touch(folder->inode);
}

int name_add_resident(struct dentry *folder, struct name name, struct inode *inode, struct dentry **out)
{
	struct dentry *dentry = dentry_new(folder, name, inode);
	if (!dentry)
		return -ENOMEM;
	dentry_attach_resident(dentry);
	name_count_resident(folder, inode, 1);
	*out = dentry;
	return 0;
}

// Only regular files, folders and symlinks ever reach a file system outside the Sentry.
static bool stays_resident(const struct dentry *folder, mode_t mode)
{
	return dentry_holds_only_residents(folder) || !(S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode));
}

static int record_name(const struct walk *walk, struct inode *inode, struct dentry **out)
{
	struct dentry *folder = walk->at.dentry;
	if (stays_resident(folder, inode->attributes.mode))
		return name_add_resident(folder, walk->name, inode, out);
	*out = dentry_fill(folder, walk->name, inode, clock_now());
	return *out ? 0 : -ENOMEM;
}

// The file system knew better than the cache.
static void doubt_miss(const struct walk *walk)
{
	struct dentry *miss = dentry_peek(walk->at.dentry, walk->name);
	if (miss)
		dentry_expire(miss);
}

static int check_name_is_free(struct walk *walk, bool for_folder)
{
	if (!walk_name_is_plain(walk))
		return -EEXIST;
	SCOPED_DENTRY struct dentry *existing = NULL;
	int error = walk_find(walk, &existing);
	if (error != -ENOENT)
		return error ? error : -EEXIST;
	if (walk_has_trailing_slash(walk) && !for_folder)
		return -ENOENT;
	return permit_change(&walk->at, &walk->name);
}

static void settle_owner_and_mode(struct creation *creation)
{
	const struct task *task = creation->task;
	if (!task)
		return;
	const struct attributes *folder = &creation->folder->inode->attributes;
	bool inherits_group = folder->mode & S_ISGID;
	creation->uid = task->credentials->fsuid;
	creation->gid = inherits_group ? folder->gid : task->credentials->fsgid;
	if (S_ISDIR(creation->mode))
		creation->mode |= inherits_group ? S_ISGID : 0;
	else if ((creation->mode & S_IXGRP) && !may_keep_setgid(task, creation->gid))
		creation->mode &= ~S_ISGID;
	if (!S_ISLNK(creation->mode))
		creation->mode &= ~task->fs->umask;
}

static bool needs_mknod_capability(const struct creation *creation)
{
	// Character device 0:0 is a whiteout, which anyone may make.
	return S_ISBLK(creation->mode) || (S_ISCHR(creation->mode) && creation->special_device != 0);
}

static int create_inode(const struct walk *walk, struct creation *creation)
{
	struct dentry *folder = walk->at.dentry;
	int error = permit_new_name(walk->task, folder);
	if (error)
		return error;
	if (needs_mknod_capability(creation) && walk->task && !task_capable(walk->task, CAP_MKNOD))
		return -EPERM;
	if (!folder->inode->ops->create)
		return S_ISREG(creation->mode) ? -EACCES : -EPERM;
	creation->task = walk->task;
	creation->folder = folder;
	settle_owner_and_mode(creation);
	if (stays_resident(folder, creation->mode))
		return tmpfs_create(creation);
	return folder->inode->ops->create(creation);
}

// Gives the caller the new entry, or drops the file that was opened for it.
static int finish_creation(const struct walk *walk, struct creation *creation, struct dentry *dentry,
			   struct path *out)
{
	inode_put(TAKE(creation->inode));
	if (!dentry) {
		file_put(TAKE(creation->opened));
		return -ENOMEM;
	}
	*out = (struct path){walk->at.mount, dentry};
	return 0;
}

static int create_locked(struct walk *walk, struct creation *creation, struct path *out)
{
	int error = check_name_is_free(walk, S_ISDIR(creation->mode));
	if (error)
		return error;
	creation->name = walk->name;
	error = create_inode(walk, creation);
	if (error) {
		doubt_miss(walk);
		return error;
	}
	struct dentry *dentry = NULL;
	if (record_name(walk, creation->inode, &dentry) == 0)
		watch_report_name(walk->at.dentry, walk->name, creation->inode, IN_CREATE, 0);
	return finish_creation(walk, creation, dentry, out);
}

int name_create(struct walk *walk, struct creation *creation, struct path *out)
{
	struct inode *folder = path_inode(&walk->at);
	fiber_mutex_lock(&folder->changing);
	int error = create_locked(walk, creation, out);
	fiber_mutex_unlock(&folder->changing);
	return error;
}

int name_create_unlinked(struct walk *walk, struct creation *creation, struct path *out)
{
	int error = permit_change(&walk->at, NULL);
	if (error)
		return error;
	creation->name = name_of("");
	error = path_inode(&walk->at)->ops->create ? create_inode(walk, creation) : -EOPNOTSUPP;
	if (error)
		return error;
	struct inode *inode = creation->inode;
	inode->attributes.links = 0;
	inode->linkable = !(creation->open_flags & O_EXCL);
	char name[32];
	snprintf(name, sizeof name, "#%" PRIu64, inode->attributes.number);
	return finish_creation(walk, creation, dentry_new(walk->at.dentry, name_of(name), inode), out);
}

static int create_at(struct location location, struct creation *creation, struct path *out)
{
	SCOPED_WALK struct walk walk = walk_for(location);
	SCOPED_PATH struct path made = {0};
	creation->open_flags = O_PATH;
	walk.purpose = PURPOSE_MAKE;
	int error = walk_to_parent(&walk);
	if (!error)
		error = name_create(&walk, creation, &made);
	file_put(creation->opened);
	if (!error && out)
		*out = path_get(&made);
	return error;
}

int path_make(struct location location, mode_t mode, dev_t device, struct path *out)
{
	struct creation creation = {.mode = mode,
				    .special_device = S_ISCHR(mode) || S_ISBLK(mode) ? device : 0};
	return create_at(location, &creation, out);
}

int path_symlink(struct location location, const char *target)
{
	struct creation creation = {.mode = S_IFLNK | 0777, .target = target};
	return target[0] ? create_at(location, &creation, NULL) : -ENOENT;
}

static int permit_link(struct walk *walk, const struct path *source)
{
	int error = check_name_is_free(walk, false);
	if (error)
		return error;
	if (source->mount != walk->at.mount)
		return -EXDEV;
	error = permit_new_name(walk->task, walk->at.dentry);
	if (error)
		return error;
	const struct inode *inode = path_inode(source), *folder = path_inode(&walk->at);
	if (inode_is_folder(inode) || !folder->ops->create)
		return -EPERM;
	if (inode->attributes.links == 0 && !inode->linkable)
		return -ENOENT;
	bool resident = stays_resident(walk->at.dentry, inode->attributes.mode);
	if (resident != tmpfs_holds(inode))
		return -EXDEV;
	return resident || folder->ops->link ? 0 : -EPERM;
}

static int link_locked(struct walk *walk, const struct path *source)
{
	int error = permit_link(walk, source);
	if (error)
		return error;
	struct dentry *folder = walk->at.dentry;
	struct inode *inode = path_inode(source);
	if (!tmpfs_holds(inode) && (error = folder->inode->ops->link(source->dentry, folder, walk->name))) {
		doubt_miss(walk);
		return error;
	}
	SCOPED_DENTRY struct dentry *dentry = NULL;
	error = record_name(walk, inode, &dentry);
	if (error)
		return error;
	if (dentry->resident) {
		inode->attributes.links++;
		inode->attributes.changed = inode_now();
	}
	inode->linkable = false;
	watch_report(inode, &(struct watch_event){.mask = IN_ATTRIB});
	watch_report_name(folder, walk->name, inode, IN_CREATE, 0);
	return 0;
}

int path_link(const struct path *source, struct location location)
{
	SCOPED_WALK struct walk walk = walk_for(location);
	walk.purpose = PURPOSE_MAKE;
	int error = walk_to_parent(&walk);
	if (error)
		return error;
	struct inode *folder = path_inode(&walk.at);
	fiber_mutex_lock(&folder->changing);
	error = link_locked(&walk, source);
	fiber_mutex_unlock(&folder->changing);
	return error;
}
