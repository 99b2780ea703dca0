#include "syscalls/path_argument.h"

int path_argument_read(struct path_argument *out, struct task *task, int folder_fd, struct uaddr text)
{
	long length = copy_string_from_user(task, out->text, text, sizeof out->text);
	out->location = (struct location){task, folder_fd, out->text};
	return length < 0 ? (int)length : 0;
}

int path_argument_find(struct path *out, struct task *task, int folder_fd, struct uaddr text, int flags,
		       enum purpose purpose)
{
	struct path_argument argument;
	int error = path_argument_read(&argument, task, folder_fd, text);
	return error ? error : path_lookup_for(purpose, argument.location, flags, out);
}

int path_of_descriptor(struct path *out, struct task *task, int fd)
{
	SCOPED_FILE struct file *file = fd_get(task, fd);
	if (!file)
		return -EBADF;
	*out = path_get(&file->path);
	return 0;
}

int path_of_first_argument(struct path *out, struct task *task, const struct syscall_args *args,
			   enum naming naming, enum purpose purpose)
{
	if (naming == BY_DESCRIPTOR)
		return path_of_descriptor(out, task, arg_int(args, 0));
	return path_argument_find(out, task, AT_FDCWD, arg_address(args, 0),
				  naming == BY_LINK ? AT_SYMLINK_NOFOLLOW : 0, purpose);
}
