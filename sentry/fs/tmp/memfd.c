// Scratch files that never had a name.
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "sentry/fs/tmp/node.h"
#include "sentry/fs/tmp/tmpfs.h"
#include "sentry/task/task.h"
#include "sentry/vfs/open.h"

#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 0x8U
#define MFD_EXEC 0x10U
#endif

int tmpfs_open_unnamed(struct task *task, const char *name, bool sealable, struct file **out)
{
	struct creation creation = {.mode = S_IFREG | ACCESSPERMS};
	if (task) {
		creation.uid = task->credentials->fsuid;
		creation.gid = task->credentials->fsgid;
	}
	int error = tmpfs_create(&creation);
	if (error)
		return error;
	SCOPED_INODE struct inode *inode = creation.inode;
	inode->attributes.links = 0;
	tmp_node_of(inode)->seals = sealable ? 0 : F_SEAL_SEAL;

	SCOPED_FILE struct file *file = NULL;
	SCOPED_MEM char *shown = mem_printf("/%s (deleted)", name);
	error = shown ? tmp_open(inode, O_RDWR | KERNEL_O_LARGEFILE, &file) : -ENOMEM;
	if (!error)
		error = file_attach_inode(file, inode, shown);
	if (!error)
		*out = TAKE(file);
	return error;
}

int memfd_open(struct task *task, const char *name, unsigned flags, struct file **out)
{
	if ((flags & ~(MFD_CLOEXEC | MFD_ALLOW_SEALING | MFD_NOEXEC_SEAL | MFD_EXEC)) ||
	    ((flags & MFD_NOEXEC_SEAL) && (flags & MFD_EXEC)))
		return -EINVAL;
	char prefixed[NAME_MAX + 1];
	if (snprintf(prefixed, sizeof prefixed, "memfd:%s", name) > NAME_MAX)
		return -EINVAL;
	int error = tmpfs_open_unnamed(task, prefixed, flags & (MFD_ALLOW_SEALING | MFD_NOEXEC_SEAL), out);
	if (!error && (flags & MFD_NOEXEC_SEAL)) {
		file_inode(*out)->attributes.mode = S_IFREG | DEFFILEMODE;
		tmp_node_of(file_inode(*out))->seals = F_SEAL_EXEC;
	}
	return error;
}
