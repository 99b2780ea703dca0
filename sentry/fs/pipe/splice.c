#include "sentry/fs/pipe/splice.h"

#include <errno.h>
#include <poll.h>

#include "base/alloc.h"
#include "sentry/fs/pipe/pipe.h"

static int await(struct task *task, struct file *end, uint32_t events, bool nonblocking)
{
	if (nonblocking || file_is_nonblocking(end))
		return -EAGAIN;
	return wait_on(task, end->queue, events, NEVER);
}

// Each of these two gives how much of the transfer its pipe allows.
static long await_bytes(const struct transfer *transfer)
{
	long available;
	while ((available = pipe_readable(pipe_of(transfer->from))) == -EAGAIN) {
		int error = await(transfer->task, transfer->from, POLLIN, transfer->nonblocking);
		if (error)
			return error;
	}
	return min_i64(available, (long)transfer->size);
}

static long await_room(const struct transfer *transfer)
{
	long room;
	while ((room = pipe_writable(pipe_of(transfer->to), transfer->task)) == -EAGAIN) {
		int error = await(transfer->task, transfer->to, POLLOUT, transfer->nonblocking);
		if (error)
			return error;
	}
	return min_i64(room, (long)transfer->size);
}

// Copies, and leaves the bytes in the source.
static long between_pipes(const struct transfer *given)
{
	struct pipe *from = pipe_of(given->from), *to = pipe_of(given->to);
	if (!from || !to || from == to)
		return -EINVAL;
	struct transfer transfer = *given;
	transfer.nonblocking |= file_is_nonblocking(given->from) || file_is_nonblocking(given->to);

	long available, room;
	do {
		available = await_bytes(&transfer);
		room = available > 0 ? await_room(&transfer) : available;
		if (room <= 0)
			return room;
		available = pipe_readable(from); // another reader may have come while this waited for room
	} while (available <= 0);

	size_t size = min_size(available, room);
	int error = pipe_append(to, byte_queue_front(&from->bytes), size);
	return error ? error : (long)size;
}

static long out_of_pipe(const struct transfer *transfer)
{
	struct pipe *pipe = pipe_of(transfer->from);
	long size = await_bytes(transfer);
	if (size <= 0)
		return size;
	// The write may sleep, and the queue may move meanwhile.
	SCOPED_MEM char *bytes = mem_copy(byte_queue_front(&pipe->bytes), size);
	if (!bytes)
		return -ENOMEM;

	struct io io = io_from_local(transfer->task, bytes, size);
	pipe->lent = true;
	long written = file_write(transfer->to, &io, transfer->to_offset, 0);
	pipe->lent = false;
	pipe_consume(pipe, max_i64(written, 0));
	if (pipe_readable(pipe) != -EAGAIN)
		wait_queue_wake(&pipe->queue, POLLIN | POLLRDNORM | (pipe->writers ? 0 : POLLHUP));
	return written;
}

static long into_pipe(const struct transfer *transfer)
{
	long room = await_room(transfer);
	if (room <= 0)
		return room;
	SCOPED_MEM char *bytes = mem_alloc_raw(room);
	if (!bytes)
		return -ENOMEM;

	struct io io = io_from_local(transfer->task, bytes, room);
	long got = file_read(transfer->from, &io, transfer->from_offset, 0);
	if (got <= 0)
		return got;
	int error = pipe_append(pipe_of(transfer->to), bytes, got);
	return error ? error : got;
}

// Folders, and files of records such as an eventfd, cannot be spliced.
static bool carries_bytes(const struct file *file)
{
	mode_t mode = file_inode(file)->attributes.mode;
	return S_ISREG(mode) || S_ISSOCK(mode) || S_ISCHR(mode) || S_ISFIFO(mode) || S_ISBLK(mode);
}

static bool offset_fits(const struct file *file, const off_t *offset)
{
	return !offset || (file->ops->positioned && *offset >= 0);
}

static int check_ends(const struct transfer *transfer)
{
	if (!file_is_readable(transfer->from) || !file_is_writable(transfer->to))
		return -EBADF;
	if (!carries_bytes(transfer->from) || !carries_bytes(transfer->to) ||
	    !offset_fits(transfer->from, transfer->from_offset) ||
	    !offset_fits(transfer->to, transfer->to_offset) ||
	    (transfer->to->flags & O_APPEND && !pipe_of(transfer->to)))
		return -EINVAL;
	return 0;
}

long transfer_splice(const struct transfer *transfer)
{
	struct pipe *from = pipe_of(transfer->from), *to = pipe_of(transfer->to);
	if ((from && transfer->from_offset) || (to && transfer->to_offset))
		return -ESPIPE;
	int error = check_ends(transfer);
	if (error)
		return error;
	if (from && to) {
		long moved = between_pipes(transfer);
		pipe_consume(from, max_i64(moved, 0));
		return moved;
	}
	if (from)
		return out_of_pipe(transfer);
	return to ? into_pipe(transfer) : -EINVAL;
}

long transfer_tee(const struct transfer *transfer)
{
	int error = check_ends(transfer);
	return error ? error : between_pipes(transfer);
}

long transfer_send(const struct transfer *transfer)
{
	if (file_is_readable(transfer->from) && transfer->from_offset && !transfer->from->ops->positioned)
		return -ESPIPE;
	int error = check_ends(transfer);
	if (error || !transfer->size)
		return error;
	if (pipe_of(transfer->to) && !pipe_of(transfer->from))
		return into_pipe(transfer);
	if (!transfer->from->ops->positioned)
		return -EINVAL;
	return file_copy(transfer->task, transfer->from, transfer->from_offset, transfer->to, NULL,
			 transfer->size);
}

long transfer_memory(struct file *file, struct io *io, bool nonblocking)
{
	if (!io_left(io))
		return 0;
	if (!pipe_of(file))
		return -EBADF;
	bool writes = file_is_writable(file);
	for (;;) {
		long moved = writes ? file->ops->write(file, io, NULL) : file->ops->read(file, io, NULL);
		if (moved != -EAGAIN)
			return moved;
		int error = await(io->task, file, writes ? POLLOUT : POLLIN, nonblocking);
		if (error)
			return error;
	}
}
