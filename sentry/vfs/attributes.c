#include "sentry/vfs/attributes.h"

#include <errno.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "sentry/task/task.h"
#include "sentry/vfs/lease.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/names.h"
#include "sentry/vfs/permission.h"
#include "sentry/vfs/watch.h"

// Tells libc that f_flags is filled in.
#define STATFS_FLAGS_VALID 0x20

int path_attributes(struct task *task, const struct path *path, struct attributes *out)
{
	struct inode *inode = path_inode(path);
	int error = inode->ops->refresh ? inode->ops->refresh(task, path->dentry) : 0;
	if (!error)
		*out = inode->attributes;
	return error;
}

int path_read_link(struct task *task, const struct path *path, struct buffer *target)
{
	struct inode *inode = path_inode(path);
	int error = inode_is_symlink(inode) ? inode->ops->read_link(task, path->dentry, target) : -EINVAL;
	return !error && target->failed ? -ENOMEM : error;
}

static uint32_t events_for(unsigned fields)
{
	uint32_t events = fields & CHANGE_SIZE ? IN_MODIFY : 0;
	unsigned times = fields & (CHANGE_ACCESSED | CHANGE_MODIFIED);
	if (times == CHANGE_ACCESSED)
		events |= IN_ACCESS;
	else if (times == CHANGE_MODIFIED)
		events |= IN_MODIFY;
	else if (times || (fields & (CHANGE_MODE | CHANGE_UID | CHANGE_GID)))
		events |= IN_ATTRIB;
	return events;
}

static int apply(struct task *task, const struct path *path, const struct attribute_change *change)
{
	const struct inode_ops *ops = path_inode(path)->ops;
	int error = ops->change ? ops->change(task, path->dentry, change) : -EPERM;
	// A settled path may pass through any folder by "..".
	platform_next_epoch(inode_is_folder(path_inode(path)) || path_inode(path)->filesystem->is_settled);
	uint32_t events = events_for(change->fields);
	if (!error && events)
		watch_report_file(path->dentry, events);
	return error;
}

int path_chmod(struct task *task, const struct path *path, mode_t mode)
{
	const struct inode *inode = path_inode(path);
	int error = permit_change(path, NULL);
	if (error)
		return error;
	if (inode_is_symlink(inode))
		return -EOPNOTSUPP;
	if (!inode_is_owned_by(inode, task))
		return -EPERM;
	if (!may_keep_setgid(task, inode->attributes.gid))
		mode &= ~S_ISGID;
	return apply(task, path, &(struct attribute_change){.fields = CHANGE_MODE, .mode = mode & ALLPERMS});
}

static bool may_chown(const struct task *task, const struct attributes *old,
		      const struct attribute_change *change)
{
	if (!change->fields || task_capable(task, CAP_CHOWN))
		return true;
	if (old->uid != task->credentials->fsuid ||
	    ((change->fields & CHANGE_UID) && change->uid != old->uid))
		return false;
	return !(change->fields & CHANGE_GID) || change->gid == old->gid ||
	       credentials_in_group(task->credentials, change->gid);
}

int path_chown(struct task *task, const struct path *path, uid_t uid, gid_t gid)
{
	const struct inode *inode = path_inode(path);
	int error = permit_change(path, NULL);
	if (error)
		return error;
	mode_t fragile = inode_fragile_bits(inode, task);
	struct attribute_change change = {
		.fields = (uid != (uid_t)-1 ? CHANGE_UID : 0) | (gid != (gid_t)-1 ? CHANGE_GID : 0) |
			  (fragile ? CHANGE_MODE : 0),
		.mode = inode->attributes.mode & ALLPERMS & ~fragile,
		.uid = uid,
		.gid = gid,
	};
	return may_chown(task, &inode->attributes, &change) ? apply(task, path, &change) : -EPERM;
}

static bool is_valid_time(struct timespec time)
{
	return time.tv_nsec == UTIME_NOW || time.tv_nsec == UTIME_OMIT ||
	       (time.tv_nsec >= 0 && time.tv_nsec < SECOND);
}

int path_set_times(struct task *task, const struct path *path, const struct timespec times[2])
{
	const struct inode *inode = path_inode(path);
	if (!is_valid_time(times[0]) || !is_valid_time(times[1]))
		return -EINVAL;
	int error = permit_change(path, NULL);
	// Anyone who could write to the file may set both to the present.
	if (!error && !inode_is_owned_by(inode, task))
		error = times[0].tv_nsec == UTIME_NOW && times[1].tv_nsec == UTIME_NOW
				? inode_permit(task, inode, W_OK)
				: -EPERM;
	if (error)
		return error;
	struct attribute_change change = {
		.fields = (times[0].tv_nsec != UTIME_OMIT ? CHANGE_ACCESSED : 0) |
			  (times[1].tv_nsec != UTIME_OMIT ? CHANGE_MODIFIED : 0),
		.accessed = times[0],
		.modified = times[1],
	};
	return apply(task, path, &change);
}

int permit_file_size(struct task *task, uint64_t size)
{
	if (!task || size <= task_limit(task, RLIMIT_FSIZE))
		return 0;
	signal_raise(task, SIGXFSZ);
	return -EFBIG;
}

static int resize(struct task *task, const struct path *path, struct file *file, off_t length)
{
	int error = length > path_inode(path)->attributes.size ? permit_file_size(task, length) : 0;
	struct attribute_change change = {.fields = CHANGE_SIZE, .size = length, .file = file};
	return error ? error : apply(task, path, &change);
}

int path_truncate(struct task *task, const struct path *path, off_t length)
{
	struct inode *inode = path_inode(path);
	if (!inode_is_regular(inode))
		return inode_is_folder(inode) ? -EISDIR : -EINVAL;
	int error = permit_change(path, NULL);
	if (!error)
		error = inode_permit(task, inode, W_OK);
	if (!error)
		error = leases_break(inode, task, true, false);
	if (error)
		return error;
	return inode->writers < 0 ? -ETXTBSY : resize(task, path, NULL, length);
}

int file_truncate(struct file *file, struct task *task, off_t length)
{
	if (!inode_is_regular(file_inode(file)) || !file_is_writable(file))
		return -EINVAL;
	return resize(task, &file->path, file, length);
}

int file_truncate_on_open(struct file *file, struct task *task)
{
	// A file whose content is made up on each read, as in /proc, has nothing to cut.
	if (!file_inode(file)->ops->change)
		return 0;
	return resize(task, &file->path, file_is_writable(file) ? file : NULL, 0);
}

int path_statfs(const struct path *path, struct statfs *out)
{
	const struct filesystem *filesystem = path_inode(path)->filesystem;
	unsigned flags = path->mount->flags;
	memset(out, 0, sizeof *out);
	out->f_type = filesystem->magic;
	out->f_bsize = out->f_frsize = GUEST_PAGE_SIZE;
	out->f_namelen = NAME_MAX;
	memcpy(&out->f_fsid, &filesystem->device, sizeof out->f_fsid);
	int error = filesystem->usage ? filesystem->usage(path->dentry, out) : 0;
	out->f_flags = STATFS_FLAGS_VALID | (flags & MOUNT_SET_ID ? 0 : ST_NOSUID) | ST_RELATIME |
		       (flags & MOUNT_READ_ONLY ? ST_RDONLY : 0) | (flags & MOUNT_NO_EXEC ? ST_NOEXEC : 0) |
		       (flags & MOUNT_DEVICES ? 0 : ST_NODEV);
	return error;
}
