// Making, naming and connecting sockets, and their options.
#include "syscalls/socket.h"
#include "syscalls/pair.h"

#include "sentry/net/rights.h"
#include "sentry/vfs/fd_table.h"

int socket_file_get(struct task *task, int fd, struct file **out)
{
	*out = fd_get(task, fd);
	if (!*out)
		return -EBADF;
	return socket_of_file(*out) ? 0 : -ENOTSOCK;
}

int socket_name_from_user(struct task *task, struct uaddr from, int length, struct socket_name *out)
{
	if (length < 0 || length > (int)sizeof(out->bytes))
		return -EINVAL;
	*out = (struct socket_name){.bytes = {0}, .length = length};
	return length ? copy_from_user(task, out->bytes, from, length) : 0;
}

int socket_name_to_user(struct task *task, const struct socket_name *name, struct uaddr to,
			struct uaddr length)
{
	int room;
	if (copy_from_user(task, &room, length, sizeof(room)))
		return -EFAULT;
	if (room < 0)
		return -EINVAL;
	size_t size = min_size(room, name->length);
	if (size && copy_to_user(task, to, name->bytes, size))
		return -EFAULT;
	return (socklen_t)room == name->length
		       ? 0
		       : copy_to_user(task, length, &name->length, sizeof(name->length));
}

long sys_socket(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = NULL;
	int error = socket_open(task, arg_int(args, 0), arg_int(args, 1), arg_int(args, 2), &file);
	return error ? error : fd_install(task, file, arg_int(args, 1) & SOCK_CLOEXEC);
}

long sys_socketpair(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *first = NULL;
	SCOPED_FILE struct file *second = NULL;
	int error =
		socket_open_pair(task, arg_int(args, 0), arg_int(args, 1), arg_int(args, 2), &first, &second);
	if (error)
		return error;
	return install_pair(task, first, second, arg_int(args, 1) & SOCK_CLOEXEC, arg_address(args, 3));
}

long sys_bind(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = NULL;
	struct socket_name name;
	int error = socket_file_get(task, arg_int(args, 0), &file);
	if (!error)
		error = socket_name_from_user(task, arg_address(args, 1), arg_int(args, 2), &name);
	return error ? error : socket_of_file(file)->ops->bind(socket_of_file(file), task, &name);
}

long sys_connect(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = NULL;
	struct socket_name name;
	int error = socket_file_get(task, arg_int(args, 0), &file);
	if (!error)
		error = socket_name_from_user(task, arg_address(args, 1), arg_int(args, 2), &name);
	if (!error)
		error = socket_of_file(file)->ops->connect(socket_of_file(file), task, &name);
	rights_sweep();
	return error;
}

long sys_listen(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = NULL;
	int error = socket_file_get(task, arg_int(args, 0), &file);
	return error ? error : socket_listen(socket_of_file(file), task, arg_int(args, 1));
}

static long accept_connection(struct task *task, const struct syscall_args *args, int flags)
{
	SCOPED_FILE struct file *listener = NULL;
	int error = socket_file_get(task, arg_int(args, 0), &listener);
	if (error)
		return error;
	if (flags & ~(SOCK_NONBLOCK | SOCK_CLOEXEC))
		return -EINVAL;
	// With no descriptor to give it, the connection stays in the backlog.
	if (fd_find_free(task, 0) < 0)
		return -EMFILE;

	SCOPED_FILE struct file *connection = NULL;
	struct socket_name peer = {0};
	error = socket_accept(socket_of_file(listener), task, flags, &connection, &peer);
	if (!error && !uaddr_is_null(arg_address(args, 1)))
		error = socket_name_to_user(task, &peer, arg_address(args, 1), arg_address(args, 2));
	return error ? error : fd_install(task, connection, flags & SOCK_CLOEXEC);
}

long sys_accept(struct task *task, const struct syscall_args *args)
{
	return accept_connection(task, args, 0);
}

long sys_accept4(struct task *task, const struct syscall_args *args)
{
	return accept_connection(task, args, arg_int(args, 3));
}

static long get_name(struct task *task, const struct syscall_args *args, bool of_peer)
{
	SCOPED_FILE struct file *file = NULL;
	struct socket_name name;
	int error = socket_file_get(task, arg_int(args, 0), &file);
	if (!error)
		error = socket_of_file(file)->ops->name(socket_of_file(file), of_peer, &name);
	return error ? error : socket_name_to_user(task, &name, arg_address(args, 1), arg_address(args, 2));
}

long sys_getsockname(struct task *task, const struct syscall_args *args)
{
	return get_name(task, args, false);
}

long sys_getpeername(struct task *task, const struct syscall_args *args)
{
	return get_name(task, args, true);
}

long sys_shutdown(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = NULL;
	int error = socket_file_get(task, arg_int(args, 0), &file);
	if (error)
		return error;
	unsigned how = arg_uint(args, 1);
	if (how > SHUT_RDWR)
		return -EINVAL;
	return socket_of_file(file)->ops->shutdown(socket_of_file(file), how != SHUT_WR, how != SHUT_RD);
}

long sys_setsockopt(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = NULL;
	int error = socket_file_get(task, arg_int(args, 0), &file);
	if (error)
		return error;
	if (arg_int(args, 4) < 0)
		return -EINVAL;
	char value[OPTION_SIZE_LIMIT];
	size_t size = min_size(arg_int(args, 4), sizeof(value));
	if (size && copy_from_user(task, value, arg_address(args, 3), size))
		return -EFAULT;
	return socket_set_option(socket_of_file(file), task, arg_int(args, 1), arg_int(args, 2),
				 cursor_over(value, size));
}

long sys_getsockopt(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = NULL;
	int level = arg_int(args, 1), name = arg_int(args, 2), room;
	int error = socket_file_get(task, arg_int(args, 0), &file);
	if (!error)
		error = copy_from_user(task, &room, arg_address(args, 4), sizeof(room));
	if (error)
		return error;
	if (room < 0)
		return -EINVAL;

	SCOPED_BUFFER struct buffer value = {0};
	error = socket_get_option(socket_of_file(file), level, name, &value);
	if (error || value.failed)
		return error ? error : -ENOMEM;
	// Every other value is cut to fit.
	bool too_long = level == SOL_SOCKET && name == SO_PEERGROUPS && value.length > (size_t)room;
	int size = (int)(too_long ? value.length : min_size(room, value.length));
	if (!too_long && size && copy_to_user(task, arg_address(args, 3), value.data, size))
		return -EFAULT;
	if (size != room && copy_to_user(task, arg_address(args, 4), &size, sizeof(size)))
		return -EFAULT;
	return too_long ? -ERANGE : 0;
}
