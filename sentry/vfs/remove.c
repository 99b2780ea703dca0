// unlink and rmdir.
#include <errno.h>

#include "sentry/vfs/cache.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/names.h"
#include "sentry/vfs/permission.h"
#include "sentry/vfs/walk.h"
#include "sentry/vfs/watch.h"

int name_unlink(struct dentry *dentry)
{
	struct inode *inode = dentry->inode;
	if (!dentry->resident) {
		const struct inode_ops *ops = dentry->parent->inode->ops;
		return ops->remove ? ops->remove(dentry) : -EPERM;
	}
	inode->attributes.links = inode_is_folder(inode) ? 0 : inode->attributes.links - 1;
	inode->attributes.changed = inode_now();
	name_count_resident(dentry->parent, inode, -1);
	return 0;
}

void name_record_miss(struct dentry *folder, struct name name)
{
	if (!dentry_holds_only_residents(folder))
		dentry_put(dentry_fill(folder, name, NULL, clock_now()));
}

static int check_removal(const struct walk *walk, const struct dentry *dentry, bool as_folder)
{
	bool is_folder = inode_is_folder(dentry->inode);
	if (!as_folder && walk_has_trailing_slash(walk))
		return is_folder ? -EISDIR : -ENOTDIR;
	int error = permit_removal(walk->task, dentry);
	if (error)
		return error;
	if (is_folder != as_folder)
		return is_folder ? -EISDIR : -ENOTDIR;
	if (dentry->covered_by)
		return -EBUSY;
	return dentry_has_residents(dentry) ? -ENOTEMPTY : 0;
}

static int remove_locked(struct walk *walk, bool as_folder)
{
	SCOPED_DENTRY struct dentry *dentry = NULL;
	int error = walk_find_needed(walk, &dentry);
	if (!error)
		error = check_removal(walk, dentry, as_folder);
	if (error)
		return error;
	error = name_unlink(dentry);
	if (error) {
		dentry_expire(dentry);
		return error;
	}
	dentry_detach(dentry);
	// A resident name may have hidden one of the file system's.
	if (!dentry->resident)
		name_record_miss(walk->at.dentry, walk->name);
	watch_report_unlink(dentry->inode);
	watch_report_name(walk->at.dentry, walk->name, dentry->inode, IN_DELETE, 0);
	return 0;
}

static int refuse_special_name(struct name name, bool as_folder)
{
	if (!as_folder)
		return -EISDIR;
	if (name.length == 0)
		return -EBUSY;
	return name_is(name, ".") ? -EINVAL : -ENOTEMPTY;
}

static int remove_at(struct location location, bool as_folder)
{
	SCOPED_WALK struct walk walk = walk_for(location);
	walk.purpose = PURPOSE_MOVE;
	int error = walk_to_parent(&walk);
	if (error)
		return error;
	if (!walk_name_is_plain(&walk))
		return refuse_special_name(walk.name, as_folder);
	error = permit_change(&walk.at, &walk.name);
	if (error)
		return error;
	struct inode *folder = path_inode(&walk.at);
	fiber_mutex_lock(&folder->changing);
	error = remove_locked(&walk, as_folder);
	fiber_mutex_unlock(&folder->changing);
	return error;
}

int path_unlink(struct location location)
{
	return remove_at(location, false);
}

int path_rmdir(struct location location)
{
	return remove_at(location, true);
}
