// inotify: instances and their watches.
#include <sys/inotify.h>
#include <unistd.h>

#include "sentry/fs/inotify/inotify.h"
#include "syscalls/syscall.h"

#define WATCH_FLAGS (IN_ONLYDIR | IN_DONT_FOLLOW | IN_EXCL_UNLINK | IN_MASK_ADD | IN_MASK_CREATE | IN_ONESHOT)
#define KNOWN_MASK_BITS (IN_ALL_EVENTS | IN_UNMOUNT | IN_Q_OVERFLOW | IN_IGNORED | IN_ISDIR | WATCH_FLAGS)

static long open_instance(struct task *task, int flags)
{
	if (flags & ~(IN_CLOEXEC | IN_NONBLOCK))
		return -EINVAL;
	SCOPED_FILE struct file *file = NULL;
	int error = inotify_open(flags, &file);
	return error ? error : fd_install(task, file, flags & IN_CLOEXEC);
}

long sys_inotify_init(struct task *task, const struct syscall_args *args)
{
	return open_instance(task, 0);
}

long sys_inotify_init1(struct task *task, const struct syscall_args *args)
{
	return open_instance(task, arg_int(args, 0));
}

static int find_watchable(struct task *task, struct uaddr address, uint32_t mask, struct path *out)
{
	char text[PATH_MAX];
	long length = copy_string_from_user(task, text, address, sizeof text);
	if (length < 0)
		return (int)length;
	int error = path_lookup(location_at_cwd(task, text), mask & IN_DONT_FOLLOW ? AT_SYMLINK_NOFOLLOW : 0,
				out);
	if (error)
		return error;
	if ((mask & IN_ONLYDIR) && !inode_is_folder(path_inode(out)))
		return -ENOTDIR;
	return inode_permit(task, path_inode(out), R_OK);
}

long sys_inotify_add_watch(struct task *task, const struct syscall_args *args)
{
	uint32_t mask = arg_uint(args, 2);
	if (!mask || (mask & ~KNOWN_MASK_BITS))
		return -EINVAL;
	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	if (!file)
		return -EBADF;
	if (!file_is_inotify(file) || ((mask & IN_MASK_ADD) && (mask & IN_MASK_CREATE)))
		return -EINVAL;

	SCOPED_PATH struct path path = {0};
	int result = find_watchable(task, arg_address(args, 1), mask, &path);
	if (!result)
		result = inotify_add(file, path.dentry, mask);
	return result == -ESTALE ? -ENOENT : result;
}

long sys_inotify_rm_watch(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	if (!file)
		return -EBADF;
	return file_is_inotify(file) ? inotify_remove(file, arg_int(args, 1)) : -EINVAL;
}
