// fcntl, flock, and the ioctls that every file understands.
#include <linux/fs.h>
#include <sys/file.h>
#include <sys/ioctl.h>

#include "sentry/task/task.h"
#include "sentry/vfs/dnotify.h"
#include "sentry/vfs/lease.h"
#include "sentry/vfs/lock.h"
#include "sentry/vfs/owner.h"
#include "sentry/vfs/permission.h"
#include "syscalls/syscall.h"

#ifndef F_DUPFD_QUERY
#define F_DUPFD_QUERY 1027
#endif
#ifndef F_CREATED_QUERY
#define F_CREATED_QUERY 1028
#endif
#define SETTABLE_FLAGS (O_APPEND | O_NONBLOCK | O_DIRECT | O_NOATIME)

struct control {
	struct task *task;
	struct file *file;
	int fd, command;
	uint64_t argument;
};

static long duplicate(const struct control *control)
{
	unsigned lowest = (unsigned)control->argument;
	if (lowest >= (unsigned)fd_limit(control->task))
		return -EINVAL;
	return fd_install_from(control->task, (int)lowest, control->file,
			       control->command == F_DUPFD_CLOEXEC);
}

static long set_flags(const struct control *control)
{
	struct file *file = control->file;
	const struct inode *inode = file_inode(file);
	int flags = (int)control->argument, added = flags & ~file->flags;
	if ((added & O_NOATIME) && !inode_is_owned_by(inode, control->task))
		return -EPERM;
	if ((added & O_DIRECT) && !inode_is_regular(inode) && !S_ISFIFO(inode->attributes.mode))
		return -EINVAL;
	int error = file->queue ? file_set_async(file, control->fd, flags & O_ASYNC) : 0;
	if (!error)
		file->flags = (file->flags & ~SETTABLE_FLAGS) | (flags & SETTABLE_FLAGS);
	return error;
}

static long control_lock(const struct control *control)
{
	struct flock request;
	struct uaddr address = uaddr_of(control->argument);
	if (copy_from_user(control->task, &request, address, sizeof request))
		return -EFAULT;
	if (control->command != F_GETLK && control->command != F_OFD_GETLK)
		return lock_set_range(control->file, control->task, control->fd, control->command, &request);
	int error = lock_test_range(control->file, control->task, control->command, &request);
	return error ? error : copy_to_user(control->task, address, &request, sizeof request);
}

static long control_owner(const struct control *control)
{
	struct f_owner_ex owner = file_get_owner(control->file);
	struct uaddr address = uaddr_of(control->argument);
	if (control->command == F_GETOWN_EX)
		return copy_to_user(control->task, address, &owner, sizeof owner);
	int error = copy_from_user(control->task, &owner, address, sizeof owner);
	return error ? error : file_set_owner(control->file, control->task, &owner);
}

static long control_kind(const struct control *control)
{
	struct file *file = control->file;
	long result = -EINVAL;
	if (file->ops->fcntl)
		result = file->ops->fcntl(file, control->task, control->command, control->argument);
	bool wants_pipe = control->command == F_GETPIPE_SZ || control->command == F_SETPIPE_SZ;
	return result == -EINVAL && wants_pipe && !S_ISFIFO(file_inode(file)->attributes.mode) ? -EBADF
											       : result;
}

static long control_open_file(const struct control *control)
{
	struct file *file = control->file;
	int value = (int)control->argument;
	switch (control->command) {
	case F_SETFL:
		return set_flags(control);
	case F_GETLK:
	case F_SETLK:
	case F_SETLKW:
	case F_OFD_GETLK:
	case F_OFD_SETLK:
	case F_OFD_SETLKW:
		return control_lock(control);
	case F_GETOWN:
		return file_get_owner_id(file);
	case F_SETOWN:
		return file_set_owner_id(file, control->task, value);
	case F_GETOWN_EX:
	case F_SETOWN_EX:
		return control_owner(control);
	case F_GETSIG:
		return file_get_signal(file);
	case F_SETSIG:
		return file_set_signal(file, value);
	case F_GETLEASE:
		return lease_get(file);
	case F_SETLEASE:
		return lease_set(file, control->task, control->fd, value);
	case F_NOTIFY:
		return dnotify_request(file, control->task, control->fd, value);
	default:
		return control_kind(control);
	}
}

long sys_fcntl(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = fd_get_any(task, arg_int(args, 0));
	if (!file)
		return -EBADF;
	struct control control = {task, file, arg_int(args, 0), arg_int(args, 1), arg_ulong(args, 2)};
	switch (control.command) {
	case F_DUPFD:
	case F_DUPFD_CLOEXEC:
		return duplicate(&control);
	case F_DUPFD_QUERY: {
		const struct file *other = fd_table_peek(task->files, (int)control.argument);
		return other ? other == file : -EBADF;
	}
	case F_CREATED_QUERY:
		return file->created;
	case F_GETFD:
		return fd_table_closes_on_exec(task->files, control.fd) ? FD_CLOEXEC : 0;
	case F_SETFD:
		fd_table_set_close_on_exec(task->files, control.fd, control.argument & FD_CLOEXEC);
		return 0;
	case F_GETFL:
		return file->flags;
	default:
		return file->flags & O_PATH ? -EBADF : control_open_file(&control);
	}
}

long sys_flock(struct task *task, const struct syscall_args *args)
{
	int operation = arg_int(args, 1) & ~LOCK_NB;
	if (operation != LOCK_SH && operation != LOCK_EX && operation != LOCK_UN)
		return -EINVAL;
	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	if (!file || (operation != LOCK_UN && !file_is_readable(file) && !file_is_writable(file)))
		return -EBADF;
	static const short types[] = {[LOCK_SH] = F_RDLCK, [LOCK_EX] = F_WRLCK, [LOCK_UN] = F_UNLCK};
	return lock_set_whole(file, task, types[operation], !(arg_int(args, 1) & LOCK_NB));
}

static long switch_flag(struct file *file, struct task *task, int fd, unsigned request, struct uaddr argument)
{
	int on;
	if (copy_from_user(task, &on, argument, sizeof on))
		return -EFAULT;
	if (request == FIOASYNC)
		return file_set_async(file, fd, on);
	file->flags = on ? file->flags | O_NONBLOCK : file->flags & ~O_NONBLOCK;
	return 0;
}

// For a file or folder whose kind did not answer.
static long measure(struct file *file, struct task *task, unsigned request, struct uaddr argument)
{
	bool is_regular = inode_is_regular(file_inode(file));
	if (!is_regular && !inode_is_folder(file_inode(file)))
		return -ENOTTY;
	if (request == FICLONE || request == FICLONERANGE)
		return -EOPNOTSUPP;
	if (request != FIGETBSZ && request != FIOQSIZE && !(request == FIONREAD && is_regular))
		return -ENOTTY;
	struct attributes attributes;
	int error = path_attributes(task, &file->path, &attributes);
	if (error)
		return error;
	int64_t bytes = attributes.blocks * S_BLKSIZE;
	if (request == FIOQSIZE)
		return copy_to_user(task, argument, &bytes, sizeof bytes);
	int answer = request == FIGETBSZ ? (int)GUEST_PAGE_SIZE : (int)(attributes.size - file->position);
	return copy_to_user(task, argument, &answer, sizeof answer);
}

long sys_ioctl(struct task *task, const struct syscall_args *args)
{
	int fd = arg_int(args, 0);
	unsigned request = arg_uint(args, 1);
	struct uaddr argument = arg_address(args, 2);
	SCOPED_FILE struct file *file = fd_get(task, fd);
	if (!file)
		return -EBADF;
	if (request == FIOCLEX || request == FIONCLEX) {
		fd_table_set_close_on_exec(task->files, fd, request == FIOCLEX);
		return 0;
	}
	if (request == FIONBIO || request == FIOASYNC)
		return switch_flag(file, task, fd, request, argument);
	long result = file->ops->ioctl ? file->ops->ioctl(file, task, request, argument) : -ENOTTY;
	return result == -ENOTTY ? measure(file, task, request, argument) : result;
}
