#include "sentry/vfs/inode.h"

#include <sys/sysmacros.h>

#include "sentry/vfs/dentry.h"
#include "sentry/vfs/lock_state.h"

// Far above what a host hands out, since a host file may show its own device.
#define FIRST_DEVICE_MINOR 0x80000

dev_t filesystem_new_device(void)
{
	static unsigned next_minor = FIRST_DEVICE_MINOR;
	return makedev(0, next_minor++);
}

struct timespec inode_now(void)
{
	return nanos_to_timespec(clock_read(CLOCK_REALTIME));
}

void inode_init(struct inode *inode, struct filesystem *filesystem, const struct inode_ops *ops, mode_t mode)
{
	static uint64_t last_number;
	struct timespec now = inode_now();
	inode->ref = REF_ONE;
	inode->ops = ops;
	inode->filesystem = filesystem;
	inode->attributes = (struct attributes){
		.mode = mode,
		.links = 1,
		.number = ++last_number,
		.device = filesystem->device,
		.accessed = now,
		.modified = now,
		.changed = now,
	};
}

struct inode *inode_get(struct inode *inode)
{
	ref_get(&inode->ref);
	return inode;
}

void inode_put(struct inode *inode)
{
	if (!inode || !ref_put(&inode->ref))
		return;
	inode_locks_free(inode);
	inode->ops->release(inode);
}

void inode_touch(struct inode *inode)
{
	inode->attributes.modified = inode->attributes.changed = inode_now();
}

int inode_apply_change(struct task *task, struct dentry *dentry, const struct attribute_change *change)
{
	struct attributes *attributes = &dentry->inode->attributes;
	struct timespec now = inode_now();
	if (change->fields & CHANGE_MODE)
		attributes->mode = (attributes->mode & S_IFMT) | change->mode;
	if (change->fields & CHANGE_UID)
		attributes->uid = change->uid;
	if (change->fields & CHANGE_GID)
		attributes->gid = change->gid;
	if (change->fields & CHANGE_ACCESSED)
		attributes->accessed = change->accessed.tv_nsec == UTIME_NOW ? now : change->accessed;
	if (change->fields & CHANGE_MODIFIED)
		attributes->modified = change->modified.tv_nsec == UTIME_NOW ? now : change->modified;
	attributes->changed = now;
	return 0;
}
