#include "sentry/vfs/file.h"
#include "platform/platform.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "sentry/vfs/attributes.h"
#include "sentry/vfs/hooks.h"
#include "sentry/vfs/lease.h"
#include "sentry/vfs/lock.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/open.h"
#include "sentry/vfs/owner.h"
#include "sentry/vfs/watch.h"

void file_init(struct file *file, const struct file_ops *ops, int flags)
{
	file->ref = REF_ONE;
	file->ops = ops;
	file->flags = flags;
}

struct file *file_get(struct file *file)
{
	ref_get(&file->ref);
	return file;
}

static int *opener_count(const struct file *file)
{
	return file_is_writable(file) ? &file_inode(file)->writers : &file_inode(file)->readers;
}

void file_count_opener(struct file *file)
{
	file->counted = *opener_count(file) >= 0;
	*opener_count(file) += file->counted;
	if (file_is_writable(file) && inode_is_regular(file_inode(file)))
		platform_next_epoch(file_inode(file)->filesystem->is_settled);
}

void file_uncount_opener(struct file *file)
{
	if (!file->counted)
		return;
	file->counted = false;
	--*opener_count(file);
	watch_report_file(file->path.dentry, file_is_writable(file) ? IN_CLOSE_WRITE : IN_CLOSE_NOWRITE);
	watch_report_if_gone(file_inode(file));
}

static void leave_inode(struct file *file)
{
	struct inode *inode = file_inode(file);
	if (inode->locks) {
		lease_release(file);
		locks_release_file(file);
	}
	inode->writers += file->executing;
	file_uncount_opener(file);
}

void file_put(struct file *file)
{
	if (!file || !ref_put(&file->ref))
		return;
	if (!list_is_empty(&file->epoll_items))
		epoll_forget_file(file);
	struct path path = file->path;
	if (path.dentry)
		leave_inode(file);
	file_drop_owner(file);
	file->ops->release(file);
	path_put(&path);
}

uint32_t file_poll(struct file *file, struct task *task)
{
	return file->ops->poll ? file->ops->poll(file, task) : POLLIN | POLLOUT | POLLRDNORM | POLLWRNORM;
}

off_t file_seek(struct file *file, struct task *task, off_t offset, int whence)
{
	if (whence < SEEK_SET || whence > SEEK_HOLE)
		return -EINVAL;
	if (!file->ops->seek)
		return -ESPIPE;
	fiber_mutex_lock(&file->positioning);
	off_t position = file->ops->seek(file, task, offset, whence);
	fiber_mutex_unlock(&file->positioning);
	return position;
}

off_t file_seek_sized(struct file *file, struct task *task, off_t offset, int whence)
{
	off_t base = whence == SEEK_CUR ? file->position : 0;
	if (whence != SEEK_SET && whence != SEEK_CUR) {
		struct attributes attributes;
		int error = path_attributes(task, &file->path, &attributes);
		if (error)
			return error;
		if (whence != SEEK_END && (offset < 0 || offset >= attributes.size))
			return -ENXIO;
		base = whence == SEEK_DATA ? 0 : attributes.size;
		offset = whence == SEEK_HOLE ? 0 : offset;
	}
	if (add_overflows(base, offset, &offset) || offset < 0)
		return -EINVAL;
	return file->position = offset;
}

off_t file_seek_nowhere(struct file *file, struct task *task, off_t offset, int whence)
{
	return 0;
}

int file_mmap(struct file *file, int protection, bool shared, struct mapping_source *out)
{
	if (!file->ops->mmap)
		return -ENODEV;
	struct mapping_source source = {.host_fd = -1};
	int error = file->ops->mmap(file, protection, shared, &source);
	if (error)
		return error;
	source.identity = file_inode(file);
	source.no_exec = file->path.mount->flags & MOUNT_NO_EXEC;
	*out = source;
	return 0;
}

static bool is_known_allocation(int mode)
{
	switch (mode & ~FALLOC_FL_KEEP_SIZE) {
	case 0:
	case FALLOC_FL_UNSHARE_RANGE:
	case FALLOC_FL_ZERO_RANGE:
		return true;
	case FALLOC_FL_PUNCH_HOLE:
		return mode & FALLOC_FL_KEEP_SIZE;
	case FALLOC_FL_COLLAPSE_RANGE:
	case FALLOC_FL_INSERT_RANGE:
		return !(mode & FALLOC_FL_KEEP_SIZE);
	default:
		return false;
	}
}

int file_allocate(struct file *file, struct task *task, int mode, off_t offset, off_t length)
{
	const struct attributes *attributes = &file_inode(file)->attributes;
	off_t end;
	if (offset < 0 || length <= 0)
		return -EINVAL;
	if (!is_known_allocation(mode))
		return -EOPNOTSUPP;
	if (!file_is_writable(file))
		return -EBADF;
	if (!S_ISREG(attributes->mode))
		return S_ISFIFO(attributes->mode) ? -ESPIPE : -ENODEV;
	if (add_overflows(offset, length, &end))
		return -EFBIG;
	if (!file->ops->allocate)
		return -EOPNOTSUPP;
	bool grows = end > attributes->size && !(mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_COLLAPSE_RANGE));
	int error = grows ? permit_file_size(task, end) : 0;
	if (!error)
		error = file->ops->allocate(file, mode, offset, length);
	if (!error)
		watch_report_file(file->path.dentry, IN_MODIFY);
	return error;
}

int file_sync(struct file *file, bool data_only)
{
	return file->ops->sync ? file->ops->sync(file, data_only) : -EINVAL;
}
