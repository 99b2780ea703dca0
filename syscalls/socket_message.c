// Sending and receiving on sockets.
#include <sys/uio.h>

#include "base/alloc.h"
#include "sentry/time/user_time.h"
#include "syscalls/socket.h"

// Linux's optmem_max.
#define CONTROL_LIMIT (128 * KIB)

static struct uaddr address_in_header(const void *pointer)
{
	return uaddr_of((uintptr_t)pointer);
}

// The descriptor and the buffer that sendto and recvfrom start with.
static int open_transfer(struct task *task, const struct syscall_args *args, struct io *io,
			 struct file **file)
{
	int error =
		io_from_user(io, task, arg_address(args, 1), min_size(arg_ulong(args, 2), IO_MAX_TRANSFER));
	return error ? error : socket_file_get(task, arg_int(args, 0), file);
}

long sys_sendto(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = NULL;
	struct io io;
	struct message message = {.io = &io, .flags = arg_int(args, 3)};
	int error = open_transfer(task, args, &io, &file);
	if (!error && !uaddr_is_null(arg_address(args, 4)))
		error = socket_name_from_user(task, arg_address(args, 4), arg_int(args, 5), &message.name);
	return error ? error : socket_send(socket_of_file(file), &message);
}

long sys_recvfrom(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = NULL;
	struct io io;
	struct message message = {.io = &io, .flags = arg_int(args, 3)};
	int error = open_transfer(task, args, &io, &file);
	if (error)
		return error;
	long count = socket_receive(socket_of_file(file), &message);
	if (count >= 0 && !uaddr_is_null(arg_address(args, 4)))
		error = socket_name_to_user(task, &message.name, arg_address(args, 4), arg_address(args, 5));
	return error ? error : count;
}

static int header_from_user(struct task *task, struct uaddr from, struct msghdr *header, struct io *io)
{
	if (copy_from_user(task, header, from, sizeof(*header)))
		return -EFAULT;
	if (!header->msg_name)
		header->msg_namelen = 0;
	if ((int)header->msg_namelen < 0)
		return -EINVAL;
	header->msg_namelen = min_size(header->msg_namelen, sizeof(struct sockaddr_storage));
	if (header->msg_iovlen > UIO_MAXIOV)
		return -EMSGSIZE;
	return io_from_user_vector(io, task, address_in_header(header->msg_iov), header->msg_iovlen);
}

// Sets *whole if nothing of the message is left to send.
static long send_message(struct task *task, struct socket *socket, struct uaddr address, int flags,
			 bool *whole)
{
	struct msghdr header;
	SCOPED_IO struct io io = {0};
	struct message message = {.io = &io, .flags = flags};
	int error = header_from_user(task, address, &header, &io);
	if (!error)
		error = socket_name_from_user(task, address_in_header(header.msg_name),
					      (int)header.msg_namelen, &message.name);
	if (error)
		return error;

	SCOPED_MEM void *control = NULL;
	if (header.msg_controllen) {
		control = header.msg_controllen < CONTROL_LIMIT ? mem_alloc_raw(header.msg_controllen) : NULL;
		if (!control)
			return -ENOBUFS;
		if (copy_from_user(task, control, address_in_header(header.msg_control),
				   header.msg_controllen))
			return -EFAULT;
		message.control = cursor_over(control, header.msg_controllen);
	}
	long count = socket_send(socket, &message);
	*whole = !io_left(&io);
	return count;
}

static long receive_message(struct task *task, struct socket *socket, struct uaddr address, int flags)
{
	struct msghdr header;
	SCOPED_IO struct io io = {0};
	int error = header_from_user(task, address, &header, &io);
	if (error)
		return error;
	struct message message = {
		.io = &io,
		.flags = flags,
		.control_address = address_in_header(header.msg_control),
		.control_room = header.msg_control ? header.msg_controllen : 0,
		.result_flags = flags & MSG_CMSG_CLOEXEC,
	};
	long count = socket_receive(socket, &message);
	if (count < 0)
		return count;

	if (header.msg_name)
		error = socket_name_to_user(task, &message.name, address_in_header(header.msg_name),
					    uaddr_add(address, offsetof(struct msghdr, msg_namelen)));
	// The two results lie side by side, so one copy does.
	header.msg_controllen = message.control_used;
	header.msg_flags = message.result_flags;
	if (!error)
		error = copy_to_user(task, uaddr_add(address, offsetof(struct msghdr, msg_controllen)),
				     (char *)&header + offsetof(struct msghdr, msg_controllen),
				     sizeof(header.msg_controllen) + sizeof(header.msg_flags));
	return error ? error : count;
}

long sys_sendmsg(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = NULL;
	bool whole;
	int error = socket_file_get(task, arg_int(args, 0), &file);
	return error ? error
		     : send_message(task, socket_of_file(file), arg_address(args, 1), arg_int(args, 2),
				    &whole);
}

long sys_recvmsg(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = NULL;
	int error = socket_file_get(task, arg_int(args, 0), &file);
	return error ? error
		     : receive_message(task, socket_of_file(file), arg_address(args, 1), arg_int(args, 2));
}

// Stores the count of one message of a batch, or passes its error on.
static long finish_entry(struct task *task, struct uaddr entry, long count)
{
	unsigned length = count;
	return count < 0 ? count
			 : copy_to_user(task, uaddr_add(entry, offsetof(struct mmsghdr, msg_len)), &length,
					sizeof(length));
}

long sys_sendmmsg(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = NULL;
	long error = socket_file_get(task, arg_int(args, 0), &file);
	size_t wanted = min_size(arg_uint(args, 2), UIO_MAXIOV), done = 0;
	for (bool whole = true; !error && whole && done < wanted; done += !error) {
		struct uaddr entry = uaddr_add(arg_address(args, 1), done * sizeof(struct mmsghdr));
		error = finish_entry(
			task, entry,
			send_message(task, socket_of_file(file), entry, arg_int(args, 3), &whole));
	}
	return done ? (long)done : error;
}

// As on Linux, the timeout is looked at only between messages.
long sys_recvmmsg(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = NULL;
	struct uaddr timeout = arg_address(args, 4);
	nanos deadline;
	long error = deadline_from_user_timeout(task, timeout, &deadline);
	if (!error)
		error = socket_file_get(task, arg_int(args, 0), &file);
	int flags = arg_int(args, 3);
	size_t wanted = min_size(arg_uint(args, 2), UIO_MAXIOV), done = 0;
	for (; !error && done < wanted && (!done || deadline_left(deadline)); done += !error) {
		struct uaddr entry = uaddr_add(arg_address(args, 1), done * sizeof(struct mmsghdr));
		error = finish_entry(task, entry, receive_message(task, socket_of_file(file), entry, flags));
		if (flags & MSG_WAITFORONE)
			flags |= MSG_DONTWAIT;
	}
	if (!done)
		return error;
	// An error of the socket's that came after some messages is kept for the next call.
	if (error == -ECONNREFUSED || error == -ECONNRESET)
		socket_of_file(file)->error = (int)error;
	if (!uaddr_is_null(timeout) && timespec_to_user(task, timeout, deadline_left(deadline)))
		return -EFAULT;
	return (long)done;
}
