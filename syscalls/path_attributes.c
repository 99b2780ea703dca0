// The chmod, chown and utime families.
#include <sys/time.h>
#include <utime.h>

#include "sentry/vfs/attributes.h"
#include "syscalls/path_argument.h"

static int find_at(struct path *out, struct task *task, const struct syscall_args *args, int flags)
{
	if (flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
		return -EINVAL;
	return path_argument_find(out, task, arg_int(args, 0), arg_address(args, 1), flags, PURPOSE_CHANGE);
}

static long change_mode(struct task *task, const struct syscall_args *args, enum naming naming)
{
	SCOPED_PATH struct path path = {0};
	int error = path_of_first_argument(&path, task, args, naming, PURPOSE_CHANGE);
	return error ? error : path_chmod(task, &path, arg_uint(args, 1));
}

long sys_chmod(struct task *task, const struct syscall_args *args)
{
	return change_mode(task, args, BY_PATH);
}

long sys_fchmod(struct task *task, const struct syscall_args *args)
{
	return change_mode(task, args, BY_DESCRIPTOR);
}

static long change_mode_at(struct task *task, const struct syscall_args *args, int flags)
{
	SCOPED_PATH struct path path = {0};
	int error = find_at(&path, task, args, flags);
	return error ? error : path_chmod(task, &path, arg_uint(args, 2));
}

long sys_fchmodat(struct task *task, const struct syscall_args *args)
{
	return change_mode_at(task, args, 0);
}

long sys_fchmodat2(struct task *task, const struct syscall_args *args)
{
	return change_mode_at(task, args, arg_int(args, 3));
}

static long change_owner(struct task *task, const struct syscall_args *args, enum naming naming)
{
	SCOPED_PATH struct path path = {0};
	int error = path_of_first_argument(&path, task, args, naming, PURPOSE_CHANGE);
	return error ? error : path_chown(task, &path, arg_uint(args, 1), arg_uint(args, 2));
}

long sys_chown(struct task *task, const struct syscall_args *args)
{
	return change_owner(task, args, BY_PATH);
}

long sys_lchown(struct task *task, const struct syscall_args *args)
{
	return change_owner(task, args, BY_LINK);
}

long sys_fchown(struct task *task, const struct syscall_args *args)
{
	return change_owner(task, args, BY_DESCRIPTOR);
}

long sys_fchownat(struct task *task, const struct syscall_args *args)
{
	SCOPED_PATH struct path path = {0};
	int error = find_at(&path, task, args, arg_int(args, 4));
	return error ? error : path_chown(task, &path, arg_uint(args, 2), arg_uint(args, 3));
}

// NULL `times` are the present. A null path means the descriptor's own file.
static long set_times_at(struct task *task, int fd, struct uaddr text, const struct timespec *times,
			 int flags)
{
	static const struct timespec now[2] = {{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_NOW}};
	bool by_descriptor = uaddr_is_null(text) && fd != AT_FDCWD;
	if (flags & ~(by_descriptor ? 0 : AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
		return -EINVAL;
	SCOPED_PATH struct path path = {0};
	int error = by_descriptor ? path_of_descriptor(&path, task, fd)
				  : path_argument_find(&path, task, fd, text, flags, PURPOSE_CHANGE);
	return error ? error : path_set_times(task, &path, times ? times : now);
}

long sys_utimensat(struct task *task, const struct syscall_args *args)
{
	struct timespec times[2];
	struct uaddr given = arg_address(args, 2);
	if (!uaddr_is_null(given)) {
		if (copy_from_user(task, times, given, sizeof times))
			return -EFAULT;
		if (times[0].tv_nsec == UTIME_OMIT && times[1].tv_nsec == UTIME_OMIT)
			return 0;
	}
	return set_times_at(task, arg_int(args, 0), arg_address(args, 1), uaddr_is_null(given) ? NULL : times,
			    arg_int(args, 3));
}

static long set_microsecond_times_at(struct task *task, int fd, struct uaddr text, struct uaddr given)
{
	if (uaddr_is_null(given))
		return set_times_at(task, fd, text, NULL, 0);
	struct timeval coarse[2];
	if (copy_from_user(task, coarse, given, sizeof coarse))
		return -EFAULT;
	struct timespec times[2];
	for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
		if (coarse[i].tv_usec < 0 || coarse[i].tv_usec >= SECOND / MICROSECOND)
			return -EINVAL;
		times[i] = (struct timespec){coarse[i].tv_sec, coarse[i].tv_usec * MICROSECOND};
	}
	return set_times_at(task, fd, text, times, 0);
}

long sys_utimes(struct task *task, const struct syscall_args *args)
{
	return set_microsecond_times_at(task, AT_FDCWD, arg_address(args, 0), arg_address(args, 1));
}

long sys_futimesat(struct task *task, const struct syscall_args *args)
{
	return set_microsecond_times_at(task, arg_int(args, 0), arg_address(args, 1), arg_address(args, 2));
}

long sys_utime(struct task *task, const struct syscall_args *args)
{
	struct uaddr text = arg_address(args, 0), given = arg_address(args, 1);
	if (uaddr_is_null(given))
		return set_times_at(task, AT_FDCWD, text, NULL, 0);
	struct utimbuf seconds;
	if (copy_from_user(task, &seconds, given, sizeof seconds))
		return -EFAULT;
	struct timespec times[2] = {{.tv_sec = seconds.actime}, {.tv_sec = seconds.modtime}};
	return set_times_at(task, AT_FDCWD, text, times, 0);
}
