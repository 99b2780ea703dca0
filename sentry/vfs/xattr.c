#include "sentry/vfs/xattr.h"

#include <errno.h>
#include <linux/xattr.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "platform/platform.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/permission.h"
#include "sentry/vfs/watch.h"

// As everywhere in the VFS, a NULL task has every right.
static bool is_administrator(const struct task *task)
{
	return !task || task_capable(task, CAP_SYS_ADMIN);
}

static int permit_user_namespace(struct task *task, const struct inode *inode, int access)
{
	if (!inode_is_regular(inode) && !inode_is_folder(inode))
		return access == W_OK ? -EPERM : -ENODATA;
	bool is_sticky_folder = inode_is_folder(inode) && (inode->attributes.mode & S_ISVTX);
	if (access == W_OK && is_sticky_folder && !inode_is_owned_by(inode, task))
		return -EPERM;
	return inode_permit(task, inode, access);
}

static int permit_namespace(struct task *task, const struct inode *inode, const char *name, int access)
{
	if (text_starts_with(name, XATTR_USER_PREFIX))
		return permit_user_namespace(task, inode, access);
	bool is_security = text_starts_with(name, XATTR_SECURITY_PREFIX);
	if (!is_security && !text_starts_with(name, XATTR_TRUSTED_PREFIX))
		return -EOPNOTSUPP;
	if (is_administrator(task) || (is_security && access == R_OK))
		return 0;
	return access == W_OK ? -EPERM : -ENODATA;
}

static int check(struct task *task, const struct inode *inode, const char *name, int access)
{
	int error = permit_namespace(task, inode, name, access);
	if (error)
		return error;
	if (access == W_OK ? !inode->ops->set_xattr : !inode->ops->get_xattr)
		return -EOPNOTSUPP;
	return strchr(name, '.')[1] ? 0 : -EINVAL;
}

int xattr_get(struct task *task, const struct path *path, const char *name, struct buffer *value)
{
	const struct inode *inode = path_inode(path);
	int error = check(task, inode, name, R_OK);
	if (!error)
		error = inode->ops->get_xattr(path->dentry, name, value);
	return !error && value->failed ? -ENOMEM : error;
}

int xattr_list(struct task *task, const struct path *path, struct buffer *names)
{
	const struct inode_ops *ops = path_inode(path)->ops;
	SCOPED_BUFFER struct buffer all = {0};
	int error = ops->list_xattrs ? ops->list_xattrs(path->dentry, &all) : 0;
	if (error)
		return error;
	for (size_t at = 0; at < all.length; at += strlen(all.data + at) + 1) {
		const char *name = all.data + at;
		if (!text_starts_with(name, XATTR_TRUSTED_PREFIX) || is_administrator(task))
			buffer_add(names, name, strlen(name) + 1);
	}
	return all.failed || names->failed ? -ENOMEM : 0;
}

int xattr_set(struct task *task, const struct path *path, const char *name, const void *value, size_t size,
	      int flags)
{
	const struct inode *inode = path_inode(path);
	int error = permit_change(path, NULL);
	if (!error)
		error = check(task, inode, name, W_OK);
	if (!error)
		error = inode->ops->set_xattr(path->dentry, name, value, size, flags);
	if (error)
		return error;
	platform_next_epoch(inode->filesystem->is_settled);
	watch_report_file(path->dentry, IN_ATTRIB);
	return 0;
}
