// Extended attributes.
#include <linux/limits.h>
#include <sys/xattr.h>

#include "base/alloc.h"
#include "sentry/vfs/xattr.h"
#include "syscalls/path_argument.h"

static int read_name(struct task *task, char name[static XATTR_NAME_MAX + 1], struct uaddr from)
{
	long length = copy_string_from_user(task, name, from, XATTR_NAME_MAX + 1);
	if (length == 0 || length == -ENAMETOOLONG)
		return -ERANGE;
	return length < 0 ? (int)length : 0;
}

// A capacity of 0 asks only for the size.
static long answer(struct task *task, const struct buffer *bytes, struct uaddr to, size_t capacity)
{
	if (capacity == 0)
		return (long)bytes->length;
	if (bytes->length > min_size(capacity, XATTR_SIZE_MAX))
		return capacity >= XATTR_SIZE_MAX ? -E2BIG : -ERANGE;
	return copy_to_user(task, to, buffer_text(bytes), bytes->length) ? -EFAULT : (long)bytes->length;
}

static long get_value(struct task *task, const struct syscall_args *args, enum naming naming)
{
	char name[XATTR_NAME_MAX + 1];
	SCOPED_PATH struct path path = {0};
	SCOPED_BUFFER struct buffer value = {0};
	int error = read_name(task, name, arg_address(args, 1));
	if (!error)
		error = path_of_first_argument(&path, task, args, naming, PURPOSE_READ);
	if (!error)
		error = xattr_get(task, &path, name, &value);
	return error ? error : answer(task, &value, arg_address(args, 2), arg_ulong(args, 3));
}

static long list_names(struct task *task, const struct syscall_args *args, enum naming naming)
{
	SCOPED_PATH struct path path = {0};
	SCOPED_BUFFER struct buffer names = {0};
	int error = path_of_first_argument(&path, task, args, naming, PURPOSE_READ);
	if (!error)
		error = xattr_list(task, &path, &names);
	return error ? error : answer(task, &names, arg_address(args, 1), arg_ulong(args, 2));
}

static long set_value(struct task *task, const struct syscall_args *args, enum naming naming)
{
	char name[XATTR_NAME_MAX + 1];
	size_t size = arg_ulong(args, 3);
	int flags = arg_int(args, 4);
	int error = flags & ~(XATTR_CREATE | XATTR_REPLACE) ? -EINVAL
							    : read_name(task, name, arg_address(args, 1));
	if (error)
		return error;
	if (size > XATTR_SIZE_MAX)
		return -E2BIG;
	SCOPED_MEM char *value = mem_alloc_raw(size);
	if (!value)
		return -ENOMEM;
	if (size > 0 && copy_from_user(task, value, arg_address(args, 2), size))
		return -EFAULT;
	SCOPED_PATH struct path path = {0};
	error = path_of_first_argument(&path, task, args, naming, PURPOSE_CHANGE);
	return error ? error : xattr_set(task, &path, name, value, size, flags);
}

static long remove_value(struct task *task, const struct syscall_args *args, enum naming naming)
{
	char name[XATTR_NAME_MAX + 1];
	SCOPED_PATH struct path path = {0};
	int error = read_name(task, name, arg_address(args, 1));
	if (!error)
		error = path_of_first_argument(&path, task, args, naming, PURPOSE_CHANGE);
	return error ? error : xattr_set(task, &path, name, NULL, 0, XATTR_REPLACE);
}

long sys_getxattr(struct task *task, const struct syscall_args *args)
{
	return get_value(task, args, BY_PATH);
}

long sys_lgetxattr(struct task *task, const struct syscall_args *args)
{
	return get_value(task, args, BY_LINK);
}

long sys_fgetxattr(struct task *task, const struct syscall_args *args)
{
	return get_value(task, args, BY_DESCRIPTOR);
}

long sys_listxattr(struct task *task, const struct syscall_args *args)
{
	return list_names(task, args, BY_PATH);
}

long sys_llistxattr(struct task *task, const struct syscall_args *args)
{
	return list_names(task, args, BY_LINK);
}

long sys_flistxattr(struct task *task, const struct syscall_args *args)
{
	return list_names(task, args, BY_DESCRIPTOR);
}

long sys_setxattr(struct task *task, const struct syscall_args *args)
{
	return set_value(task, args, BY_PATH);
}

long sys_lsetxattr(struct task *task, const struct syscall_args *args)
{
	return set_value(task, args, BY_LINK);
}

long sys_fsetxattr(struct task *task, const struct syscall_args *args)
{
	return set_value(task, args, BY_DESCRIPTOR);
}

long sys_removexattr(struct task *task, const struct syscall_args *args)
{
	return remove_value(task, args, BY_PATH);
}

long sys_lremovexattr(struct task *task, const struct syscall_args *args)
{
	return remove_value(task, args, BY_LINK);
}

long sys_fremovexattr(struct task *task, const struct syscall_args *args)
{
	return remove_value(task, args, BY_DESCRIPTOR);
}
