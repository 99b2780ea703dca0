// Handlers for the calls that replace a task's program.
#include <fcntl.h>
#include <limits.h>

#include "sentry/loader/exec.h"
#include "syscalls/syscall.h"

// The path is argument number `first`, and the two lists follow it.
static long execute(struct task *task, int directory, const struct syscall_args *args, int first, int flags)
{
	char path[PATH_MAX];
	long length = copy_string_from_user(task, path, arg_address(args, first), sizeof(path));
	if (length < 0)
		return length;
	return exec_from_user(task, directory, path, arg_address(args, first + 1),
			      arg_address(args, first + 2), flags);
}

long sys_execve(struct task *task, const struct syscall_args *args)
{
	return execute(task, AT_FDCWD, args, 0, 0);
}

long sys_execveat(struct task *task, const struct syscall_args *args)
{
	int flags = arg_int(args, 4);
	if (flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW))
		return -EINVAL;
	return execute(task, arg_int(args, 0), args, 1, flags);
}
