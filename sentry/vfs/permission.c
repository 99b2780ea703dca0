#include "sentry/vfs/permission.h"

#include <errno.h>
#include <unistd.h>

#include "sentry/account/witness.h"
#include "sentry/task/task.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/walk.h"

static bool capabilities_override(const struct credentials *credentials, mode_t mode, int access)
{
	int searching = S_ISDIR(mode) ? X_OK : 0;
	if (!(access & ~(R_OK | searching)) && credentials_capable(credentials, CAP_DAC_READ_SEARCH))
		return true;
	// Not even root runs a file that nobody may execute.
	if ((access & X_OK) && !S_ISDIR(mode) && !(mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
		return false;
	return credentials_capable(credentials, CAP_DAC_OVERRIDE);
}

int inode_permit_as(const struct credentials *credentials, const struct inode *inode, int access)
{
	if (!credentials)
		return 0;
	const struct attributes *attributes = &inode->attributes;
	mode_t granted = attributes->mode;
	if (attributes->uid == credentials->fsuid)
		granted >>= 6;
	else if (((granted ^ granted >> 3) & access) && credentials_in_group(credentials, attributes->gid))
		granted >>= 3;
	if (!(access & ~granted))
		return 0;
	return capabilities_override(credentials, attributes->mode, access) ? 0 : -EACCES;
}

int inode_permit(struct task *task, const struct inode *inode, int access)
{
	return inode_permit_as(task ? task->credentials : NULL, inode, access);
}

bool inode_is_owned_by(const struct inode *inode, const struct task *task)
{
	return !task || inode->attributes.uid == task->credentials->fsuid || task_capable(task, CAP_FOWNER);
}

bool may_keep_setgid(const struct task *task, gid_t gid)
{
	return !task || credentials_in_group(task->credentials, gid) || task_capable(task, CAP_FSETID);
}

mode_t inode_fragile_bits(const struct inode *inode, const struct task *task)
{
	mode_t mode = inode->attributes.mode;
	mode_t bits = S_ISDIR(mode) ? 0 : mode & (S_ISUID | S_ISGID);
	if ((bits & S_ISGID) && !(mode & S_IXGRP) && may_keep_setgid(task, inode->attributes.gid))
		bits &= ~S_ISGID;
	return bits;
}

int permit_new_name(struct task *task, const struct dentry *folder)
{
	return dentry_is_removed(folder) ? -ENOENT : inode_permit(task, folder->inode, W_OK | X_OK);
}

int permit_removal(struct task *task, const struct dentry *dentry)
{
	const struct inode *folder = dentry->parent->inode;
	int error = inode_permit(task, folder, W_OK | X_OK);
	if (error || !(folder->attributes.mode & S_ISVTX))
		return error;
	return inode_is_owned_by(dentry->inode, task) || inode_is_owned_by(folder, task) ? 0 : -EPERM;
}

static int permit_access(const struct walk *walk, int access)
{
	struct inode *inode = path_inode(&walk->at);
	if ((access & X_OK) && inode_is_regular(inode) && (walk->at.mount->flags & MOUNT_NO_EXEC))
		return -EACCES;
	int error = inode_permit_as(walk->credentials, inode, access);
	bool holds_data = inode_is_regular(inode) || inode_is_folder(inode) || inode_is_symlink(inode);
	if (!error && (access & W_OK) && holds_data)
		error = mount_permit_write(walk->at.mount);
	if (!error && access && inode->ops->permit)
		error = inode->ops->permit(walk->task, walk->at.dentry, access);
	return error;
}

int path_access(struct location location, int access, int flags)
{
	struct credentials *own = location.task->credentials;
	SCOPED_CREDENTIALS struct credentials *credentials =
		flags & AT_EACCESS ? credentials_get(own) : credentials_for_access(own);
	if (!credentials)
		return -ENOMEM;
	SCOPED_WALK struct walk walk = walk_for(location);
	walk.credentials = credentials;
	int error = walk_to_end(&walk, flags);
	if (!error)
		error = permit_access(&walk, access);
	if (!error)
		answers_note_status(location.task, &walk.at, NULL);
	return error;
}

int permit_change(const struct path *path, const struct name *name)
{
	int error = mount_permit_write(path->mount);
	if (error)
		witness_refused_write(path, name);
	return error;
}
