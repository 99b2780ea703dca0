// What can be asked about file systems.
#include <string.h>

#include "sentry/vfs/attributes.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/mount_types.h"
#include "syscalls/path_argument.h"

static long statfs_to_user(struct task *task, const struct path *path, struct uaddr to)
{
	struct statfs status;
	int error = path_statfs(path, &status);
	return error ? error : copy_to_user(task, to, &status, sizeof status);
}

long sys_statfs(struct task *task, const struct syscall_args *args)
{
	SCOPED_PATH struct path path = {0};
	int error = path_of_first_argument(&path, task, args, BY_PATH, PURPOSE_READ);
	return error ? error : statfs_to_user(task, &path, arg_address(args, 1));
}

long sys_fstatfs(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = fd_get_any(task, arg_int(args, 0));
	return file ? statfs_to_user(task, &file->path, arg_address(args, 1)) : -EBADF;
}

long sys_ustat(struct task *task, const struct syscall_args *args)
{
	const struct mount *mount = mounts_next(NULL);
	while (mount && mount->root->inode->attributes.device != arg_uint(args, 0))
		mount = mounts_next(mount);
	struct statfs status;
	int error =
		mount ? path_statfs(&(struct path){(struct mount *)mount, mount->root}, &status) : -EINVAL;
	if (error)
		return error;
	// struct ustat: a 32-bit count of blocks, one of inodes, and two names that Linux leaves empty.
	uint64_t answer[4] = {min_size(status.f_bfree, INT32_MAX), status.f_ffree};
	return copy_to_user(task, arg_address(args, 1), answer, sizeof answer);
}

// The index of a type, or the number of types if `name` is NULL.
static long index_of_type(const char *name)
{
	long index = 0;
	for (const char *type; (type = mount_type_at(index)); index++)
		if (name && strcmp(type, name) == 0)
			return index;
	return name ? -EINVAL : index;
}

long sys_sysfs(struct task *task, const struct syscall_args *args)
{
	enum {
		INDEX_OF_TYPE = 1,
		TYPE_BY_INDEX,
		COUNT_OF_TYPES
	};
	struct path_argument name;
	switch (arg_int(args, 0)) {
	case INDEX_OF_TYPE: {
		int error = path_argument_read(&name, task, AT_FDCWD, arg_address(args, 1));
		return error ? error : index_of_type(name.text);
	}
	case TYPE_BY_INDEX: {
		const char *type = mount_type_at(arg_uint(args, 1));
		return type ? copy_to_user(task, arg_address(args, 2), type, strlen(type) + 1) : -EINVAL;
	}
	case COUNT_OF_TYPES:
		return index_of_type(NULL);
	default:
		return -EINVAL;
	}
}
