// Sizing and syncing files, and advice about them.
#include "sentry/vfs/attributes.h"
#include "syscalls/path_argument.h"

long sys_truncate(struct task *task, const struct syscall_args *args)
{
	off_t length = arg_long(args, 1);
	if (length < 0)
		return -EINVAL;
	SCOPED_PATH struct path path = {0};
	int error = path_of_first_argument(&path, task, args, BY_PATH, PURPOSE_CHANGE);
	return error ? error : path_truncate(task, &path, length);
}

long sys_ftruncate(struct task *task, const struct syscall_args *args)
{
	off_t length = arg_long(args, 1);
	if (length < 0)
		return -EINVAL;
	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	return file ? file_truncate(file, task, length) : -EBADF;
}

long sys_fallocate(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	return file ? file_allocate(file, task, arg_int(args, 1), arg_long(args, 2), arg_long(args, 3))
		    : -EBADF;
}

long sys_fsync(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	return file ? file_sync(file, false) : -EBADF;
}

long sys_fdatasync(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	return file ? file_sync(file, true) : -EBADF;
}

long sys_sync(struct task *task, const struct syscall_args *args)
{
	return 0;
}

long sys_syncfs(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	if (!file)
		return -EBADF;
	return file->ops->sync ? file_sync(file, false) : 0;
}

long sys_sync_file_range(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	if (!file)
		return -EBADF;
	off_t offset = arg_long(args, 1), length = arg_long(args, 2), end;
	unsigned flags = arg_uint(args, 3);
	if ((flags & ~SYNC_FILE_RANGE_WRITE_AND_WAIT) || offset < 0 || length < 0 ||
	    add_overflows(offset, length, &end))
		return -EINVAL;
	if (!inode_is_regular(file_inode(file)) && !inode_is_folder(file_inode(file)))
		return -ESPIPE;
	return (flags & SYNC_FILE_RANGE_WAIT_AFTER) && file->ops->sync ? file_sync(file, true) : 0;
}

long sys_fadvise64(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	if (!file)
		return -EBADF;
	if (S_ISFIFO(file_inode(file)->attributes.mode))
		return -ESPIPE;
	return arg_long(args, 2) < 0 || arg_uint(args, 3) > POSIX_FADV_NOREUSE ? -EINVAL : 0;
}

long sys_readahead(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	if (!file || !file_is_readable(file))
		return -EBADF;
	return inode_is_regular(file_inode(file)) ? 0 : -EINVAL;
}
