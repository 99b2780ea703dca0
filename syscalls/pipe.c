// Making pipes, and moving bytes between files.
#include "sentry/fs/pipe/pipe.h"
#include "sentry/fs/pipe/splice.h"
#include "syscalls/pair.h"
#include "syscalls/syscall.h"

#define SPLICE_FLAGS (SPLICE_F_MOVE | SPLICE_F_NONBLOCK | SPLICE_F_MORE | SPLICE_F_GIFT)

static long create_pipe(struct task *task, struct uaddr result, int flags)
{
	// Linux reads O_EXCL as a request for a notification pipe.
	if (flags & ~(O_CLOEXEC | O_NONBLOCK | O_DIRECT | O_EXCL))
		return -EINVAL;
	if (flags & O_EXCL)
		return -ENOPKG;
	SCOPED_FILE struct file *reader = NULL;
	SCOPED_FILE struct file *writer = NULL;
	int error = pipe_create(task, flags, &reader, &writer);
	return error ? error : install_pair(task, reader, writer, flags & O_CLOEXEC, result);
}

long sys_pipe(struct task *task, const struct syscall_args *args)
{
	return create_pipe(task, arg_address(args, 0), 0);
}

long sys_pipe2(struct task *task, const struct syscall_args *args)
{
	return create_pipe(task, arg_address(args, 0), arg_int(args, 1));
}

// One side of a transfer, as a call names it.
struct side {
	int fd;
	struct uaddr offset_address; // may be null
	off_t offset;
};

static int load_offset(struct task *task, struct side *side, off_t **offset)
{
	if (uaddr_is_null(side->offset_address))
		return 0;
	*offset = &side->offset;
	return copy_from_user(task, *offset, side->offset_address, sizeof(off_t));
}

static int store_offset(struct task *task, const struct side *side)
{
	if (uaddr_is_null(side->offset_address))
		return 0;
	return copy_to_user(task, side->offset_address, &side->offset, sizeof(off_t));
}

static long run_transfer(struct task *task, long (*run)(const struct transfer *), struct side from,
			 struct side to, long size, unsigned flags)
{
	if (flags & ~SPLICE_FLAGS)
		return -EINVAL;
	SCOPED_FILE struct file *source = fd_get(task, from.fd);
	SCOPED_FILE struct file *target = fd_get(task, to.fd);
	if (!source || !target)
		return -EBADF;
	struct transfer transfer = {
		.task = task,
		.from = source,
		.to = target,
		.size = min_size(size, IO_MAX_TRANSFER),
		.nonblocking = flags & SPLICE_F_NONBLOCK,
	};
	if (load_offset(task, &from, &transfer.from_offset) || load_offset(task, &to, &transfer.to_offset))
		return -EFAULT;
	long moved = run(&transfer);
	return store_offset(task, &from) || store_offset(task, &to) ? -EFAULT : moved;
}

long sys_splice(struct task *task, const struct syscall_args *args)
{
	struct side from = {.fd = arg_int(args, 0), .offset_address = arg_address(args, 1)};
	struct side to = {.fd = arg_int(args, 2), .offset_address = arg_address(args, 3)};
	long size = arg_long(args, 4);
	return size ? run_transfer(task, transfer_splice, from, to, size, arg_uint(args, 5)) : 0;
}

long sys_tee(struct task *task, const struct syscall_args *args)
{
	struct side from = {.fd = arg_int(args, 0)}, to = {.fd = arg_int(args, 1)};
	long size = arg_long(args, 2);
	return size ? run_transfer(task, transfer_tee, from, to, size, arg_uint(args, 3)) : 0;
}

long sys_sendfile(struct task *task, const struct syscall_args *args)
{
	struct side to = {.fd = arg_int(args, 0)};
	struct side from = {.fd = arg_int(args, 1), .offset_address = arg_address(args, 2)};
	long size = arg_long(args, 3);
	return size < 0 ? -EINVAL : run_transfer(task, transfer_send, from, to, size, 0);
}

long sys_vmsplice(struct task *task, const struct syscall_args *args)
{
	unsigned flags = arg_uint(args, 3);
	if (flags & ~SPLICE_FLAGS)
		return -EINVAL;
	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	if (!file)
		return -EBADF;
	SCOPED_IO struct io io = {0};
	int error = io_from_user_vector(&io, task, arg_address(args, 1), arg_ulong(args, 2));
	return error ? error : transfer_memory(file, &io, flags & SPLICE_F_NONBLOCK);
}
