// Making, removing, moving and reading names.
#include <stdio.h>

#include "sentry/vfs/names.h"
#include "syscalls/path_argument.h"

static long make_at(struct task *task, int folder_fd, struct uaddr text, mode_t mode, dev_t device)
{
	struct path_argument path;
	int error = path_argument_read(&path, task, folder_fd, text);
	return error ? error : path_make(path.location, mode, device, NULL);
}

static mode_t folder_mode(mode_t mode)
{
	return S_IFDIR | (mode & (ACCESSPERMS | S_ISVTX));
}

long sys_mkdir(struct task *task, const struct syscall_args *args)
{
	return make_at(task, AT_FDCWD, arg_address(args, 0), folder_mode(arg_uint(args, 1)), 0);
}

long sys_mkdirat(struct task *task, const struct syscall_args *args)
{
	return make_at(task, arg_int(args, 0), arg_address(args, 1), folder_mode(arg_uint(args, 2)), 0);
}

static long make_node_at(struct task *task, int folder_fd, struct uaddr text, mode_t mode, unsigned device)
{
	mode_t type = mode & S_IFMT ? mode & S_IFMT : S_IFREG;
	if (type == S_IFDIR)
		return -EPERM;
	if (type != S_IFREG && type != S_IFCHR && type != S_IFBLK && type != S_IFIFO && type != S_IFSOCK)
		return -EINVAL;
	return make_at(task, folder_fd, text, type | (mode & ALLPERMS), device);
}

long sys_mknod(struct task *task, const struct syscall_args *args)
{
	return make_node_at(task, AT_FDCWD, arg_address(args, 0), arg_uint(args, 1), arg_uint(args, 2));
}

long sys_mknodat(struct task *task, const struct syscall_args *args)
{
	return make_node_at(task, arg_int(args, 0), arg_address(args, 1), arg_uint(args, 2),
			    arg_uint(args, 3));
}

static long remove_at(struct task *task, int folder_fd, struct uaddr text, int flags)
{
	struct path_argument path;
	int error = flags & ~AT_REMOVEDIR ? -EINVAL : path_argument_read(&path, task, folder_fd, text);
	if (error)
		return error;
	return flags & AT_REMOVEDIR ? path_rmdir(path.location) : path_unlink(path.location);
}

long sys_unlink(struct task *task, const struct syscall_args *args)
{
	return remove_at(task, AT_FDCWD, arg_address(args, 0), 0);
}

long sys_rmdir(struct task *task, const struct syscall_args *args)
{
	return remove_at(task, AT_FDCWD, arg_address(args, 0), AT_REMOVEDIR);
}

long sys_unlinkat(struct task *task, const struct syscall_args *args)
{
	return remove_at(task, arg_int(args, 0), arg_address(args, 1), arg_int(args, 2));
}

static long symlink_at(struct task *task, struct uaddr target_text, int folder_fd, struct uaddr text)
{
	struct path_argument target, path;
	int error = path_argument_read(&target, task, AT_FDCWD, target_text);
	if (!error)
		error = path_argument_read(&path, task, folder_fd, text);
	return error ? error : path_symlink(path.location, target.text);
}

long sys_symlink(struct task *task, const struct syscall_args *args)
{
	return symlink_at(task, arg_address(args, 0), AT_FDCWD, arg_address(args, 1));
}

long sys_symlinkat(struct task *task, const struct syscall_args *args)
{
	return symlink_at(task, arg_address(args, 0), arg_int(args, 1), arg_address(args, 2));
}

static long link_at(struct task *task, int old_fd, struct uaddr old_text, int new_fd, struct uaddr new_text,
		    int flags)
{
	if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
		return -EINVAL;
	SCOPED_PATH struct path source = {0};
	struct path_argument path;
	int error = path_argument_find(&source, task, old_fd, old_text, follow_if_asked(flags), PURPOSE_MOVE);
	if (!error)
		error = path_argument_read(&path, task, new_fd, new_text);
	return error ? error : path_link(&source, path.location);
}

long sys_link(struct task *task, const struct syscall_args *args)
{
	return link_at(task, AT_FDCWD, arg_address(args, 0), AT_FDCWD, arg_address(args, 1), 0);
}

long sys_linkat(struct task *task, const struct syscall_args *args)
{
	return link_at(task, arg_int(args, 0), arg_address(args, 1), arg_int(args, 2), arg_address(args, 3),
		       arg_int(args, 4));
}

static long rename_at(struct task *task, int old_fd, struct uaddr old_text, int new_fd, struct uaddr new_text,
		      unsigned flags)
{
	if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
		return -EINVAL;
	struct path_argument from, to;
	int error = path_argument_read(&from, task, old_fd, old_text);
	if (!error)
		error = path_argument_read(&to, task, new_fd, new_text);
	return error ? error : path_rename(from.location, to.location, flags);
}

long sys_rename(struct task *task, const struct syscall_args *args)
{
	return rename_at(task, AT_FDCWD, arg_address(args, 0), AT_FDCWD, arg_address(args, 1), 0);
}

long sys_renameat(struct task *task, const struct syscall_args *args)
{
	return rename_at(task, arg_int(args, 0), arg_address(args, 1), arg_int(args, 2), arg_address(args, 3),
			 0);
}

long sys_renameat2(struct task *task, const struct syscall_args *args)
{
	return rename_at(task, arg_int(args, 0), arg_address(args, 1), arg_int(args, 2), arg_address(args, 3),
			 arg_uint(args, 4));
}

static long read_link_at(struct task *task, int folder_fd, struct uaddr text, struct uaddr to, int capacity)
{
	struct path_argument argument;
	SCOPED_PATH struct path path = {0};
	SCOPED_BUFFER struct buffer target = {0};
	int error = capacity > 0 ? path_argument_read(&argument, task, folder_fd, text) : -EINVAL;
	if (!error)
		error = path_lookup(argument.location, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, &path);
	if (error)
		return error;
	error = path_read_link(task, &path, &target);
	if (error)
		return error == -EINVAL && !argument.text[0] ? -ENOENT : error;
	size_t length = min_size(target.length, capacity);
	return copy_to_user(task, to, buffer_text(&target), length) ? -EFAULT : (long)length;
}

long sys_readlink(struct task *task, const struct syscall_args *args)
{
	return read_link_at(task, AT_FDCWD, arg_address(args, 0), arg_address(args, 1), arg_int(args, 2));
}

long sys_readlinkat(struct task *task, const struct syscall_args *args)
{
	return read_link_at(task, arg_int(args, 0), arg_address(args, 1), arg_address(args, 2),
			    arg_int(args, 3));
}
