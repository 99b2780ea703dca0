// Files that no path leads to: pipes, sockets, eventfds and their like.
#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>

#include "base/alloc.h"
#include "sentry/task/task.h"
#include "sentry/vfs/cache.h"
#include "sentry/vfs/file.h"
#include "sentry/vfs/mount.h"

#define NAME_SIZE 64

static struct mount no_mount = {.flags = MOUNT_DEVICES};
static struct filesystem anonymous = {.type = "anon_inodefs", .magic = ANON_INODE_FS_MAGIC};
static struct filesystem pipes = {.type = "pipefs", .magic = PIPEFS_MAGIC};
static struct filesystem sockets = {.type = "sockfs", .magic = SOCKFS_MAGIC};

static struct filesystem *with_device(struct filesystem *filesystem)
{
	if (!filesystem->device)
		filesystem->device = filesystem_new_device();
	return filesystem;
}

struct filesystem *anonymous_filesystem(void)
{
	return with_device(&anonymous);
}

int file_attach_inode(struct file *file, struct inode *inode, const char *name)
{
	struct dentry *dentry = dentry_new(NULL, name_of(name), inode);
	if (!dentry)
		return -ENOMEM;
	file->path = (struct path){&no_mount, dentry};
	return 0;
}

static int refuse_change(struct task *task, struct dentry *dentry, const struct attribute_change *change)
{
	return -EOPNOTSUPP;
}

int file_attach_anonymous(struct file *file, const char *kind)
{
	static const struct inode_ops ops = {.change = refuse_change};
	static struct inode shared;
	if (!shared.ops)
		inode_init(&shared, anonymous_filesystem(), &ops, S_IRUSR | S_IWUSR);
	char name[NAME_SIZE];
	snprintf(name, sizeof name, "anon_inode:%s", kind);
	return file_attach_inode(file, &shared, name);
}

static void release_unnamed(struct inode *inode)
{
	mem_free(inode);
}

int file_attach_unnamed(struct file *file, struct task *task, mode_t mode)
{
	static const struct inode_ops ops = {.change = inode_apply_change, .release = release_unnamed};
	SCOPED_INODE struct inode *inode = mem_alloc(sizeof *inode);
	if (!inode)
		return -ENOMEM;
	inode_init(inode, with_device(S_ISFIFO(mode) ? &pipes : &sockets), &ops, mode);
	if (task) {
		inode->attributes.uid = task->credentials->fsuid;
		inode->attributes.gid = task->credentials->fsgid;
	}
	char name[NAME_SIZE];
	snprintf(name, sizeof name, "%s:[%" PRIu64 "]", S_ISFIFO(mode) ? "pipe" : "socket",
		 inode->attributes.number);
	return file_attach_inode(file, inode, name);
}
