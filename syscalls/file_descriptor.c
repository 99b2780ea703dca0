// Opening, duplicating and closing descriptors.
#include <linux/close_range.h>
#include <sys/mman.h>

#include "sentry/fs/tmp/tmpfs.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/open.h"
#include "syscalls/optional.h"
#include "syscalls/path_argument.h"

static long open_at(struct task *task, int folder_fd, struct uaddr text, struct open_how how)
{
	struct path_argument path;
	int error = open_how_check(&how);
	if (!error)
		error = path_argument_read(&path, task, folder_fd, text);
	if (error)
		return error;
	// Asked first, so that an open that cannot succeed makes no file.
	if (fd_find_free(task, 0) < 0)
		return -EMFILE;
	SCOPED_FILE struct file *file = NULL;
	error = path_open_how(path.location, &how, &file);
	int fd = error ? error : fd_install(task, file, how.flags & O_CLOEXEC);
	struct stat status;
	if (fd >= 0 && answers_want_file(task, file) && path_status(task, &file->path, &status) == 0)
		answers_offer_file(task, fd, file, &status);
	return fd;
}

long sys_open(struct task *task, const struct syscall_args *args)
{
	return open_at(task, AT_FDCWD, arg_address(args, 0),
		       open_how_from(arg_int(args, 1), arg_uint(args, 2)));
}

long sys_creat(struct task *task, const struct syscall_args *args)
{
	return open_at(task, AT_FDCWD, arg_address(args, 0),
		       open_how_from(O_CREAT | O_WRONLY | O_TRUNC, arg_uint(args, 1)));
}

long sys_openat(struct task *task, const struct syscall_args *args)
{
	return open_at(task, arg_int(args, 0), arg_address(args, 1),
		       open_how_from(arg_int(args, 2), arg_uint(args, 3)));
}

long sys_openat2(struct task *task, const struct syscall_args *args)
{
	struct open_how how;
	size_t size = arg_ulong(args, 3);
	if (size < sizeof how)
		return -EINVAL;
	int error = copy_extensible_from_user(task, &how, sizeof how, arg_address(args, 2), size);
	return error ? error : open_at(task, arg_int(args, 0), arg_address(args, 1), how);
}

long sys_memfd_create(struct task *task, const struct syscall_args *args)
{
	char name[NAME_MAX + 1];
	unsigned flags = arg_uint(args, 1);
	long length = copy_string_from_user(task, name, arg_address(args, 0), sizeof name);
	if (length < 0)
		return length == -ENAMETOOLONG ? -EINVAL : length;
	SCOPED_FILE struct file *file = NULL;
	int error = memfd_open(task, name, flags, &file);
	return error ? error : fd_install(task, file, flags & MFD_CLOEXEC);
}

long sys_close(struct task *task, const struct syscall_args *args)
{
	return fd_close(task, arg_int(args, 0));
}

long sys_close_range(struct task *task, const struct syscall_args *args)
{
	unsigned first = arg_uint(args, 0), last = arg_uint(args, 1), flags = arg_uint(args, 2);
	if ((flags & ~(CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC)) || first > last)
		return -EINVAL;
	int error = flags & CLOSE_RANGE_UNSHARE ? fd_table_unshare(task) : 0;
	if (error)
		return error;
	for (int fd = fd_table_next(task->files, (int)min_size(first, FD_MAX));
	     fd >= 0 && (unsigned)fd <= last; fd = fd_table_next(task->files, fd + 1)) {
		if (flags & CLOSE_RANGE_CLOEXEC)
			fd_table_set_close_on_exec(task->files, fd, true);
		else
			fd_close(task, fd);
	}
	return 0;
}

long sys_dup(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = fd_get_any(task, arg_int(args, 0));
	return file ? fd_install(task, file, false) : -EBADF;
}

static long duplicate_to(struct task *task, int old_fd, int new_fd, bool close_on_exec)
{
	SCOPED_FILE struct file *file = fd_get_any(task, old_fd);
	if (!file)
		return -EBADF;
	if (new_fd == old_fd)
		return new_fd;
	int error = new_fd < fd_limit(task) ? fd_table_set(task->files, new_fd, file, close_on_exec) : -EBADF;
	return error ? error : new_fd;
}

long sys_dup2(struct task *task, const struct syscall_args *args)
{
	return duplicate_to(task, arg_int(args, 0), arg_int(args, 1), false);
}

long sys_dup3(struct task *task, const struct syscall_args *args)
{
	int old_fd = arg_int(args, 0), new_fd = arg_int(args, 1), flags = arg_int(args, 2);
	if ((flags & ~O_CLOEXEC) || old_fd == new_fd)
		return -EINVAL;
	return duplicate_to(task, old_fd, new_fd, flags & O_CLOEXEC);
}
