#include "sentry/mm/io.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "sentry/mm/copy.h"
#include "sentry/mm/mm.h"
#include "sentry/task/task.h"

int io_from_user(struct io *io, struct task *task, struct uaddr base, size_t size)
{
	if (!user_range_is_valid(base, size))
		return -EFAULT;
	size = min_size(size, IO_MAX_TRANSFER);
	*io = (struct io){.task = task, .total = size, .single = {base, size}, .count = 1};
	return 0;
}

int io_read_vector(struct io *io, struct task *task, struct uaddr vector, size_t count)
{
	if (count > IOV_MAX)
		return -EINVAL;
	SCOPED_MEM struct io_segment *segments = mem_alloc_array(count, sizeof(*segments));
	if (!segments)
		return -ENOMEM;
	if (copy_from_user(task, segments, vector, count * sizeof(*segments)))
		return -EFAULT;

	size_t total = 0;
	for (size_t i = 0; i < count; i++) {
		if (segments[i].length > SSIZE_MAX)
			return -EINVAL;
		total = min_size(total + segments[i].length, IO_MAX_TRANSFER);
	}
	*io = (struct io){.task = task, .total = total, .segments = TAKE(segments), .count = count};
	return 0;
}

int io_from_user_vector(struct io *io, struct task *task, struct uaddr vector, size_t count)
{
	struct io read;
	int error = io_read_vector(&read, task, vector, count);
	if (error)
		return error;
	for (size_t i = 0; i < count; i++) {
		// Linux shortens a lone segment before it checks it.
		uint64_t length = count == 1 ? read.total : read.segments[i].length;
		if (!user_range_is_valid(read.segments[i].base, length)) {
			io_release(&read);
			return -EFAULT;
		}
	}
	*io = read;
	return 0;
}

struct io io_from_local(struct task *task, void *data, size_t size)
{
	return (struct io){.task = task, .total = size, .local = data};
}

void io_release(struct io *io)
{
	mem_free(TAKE(io->segments));
}

static const struct io_segment *current_segment(const struct io *io)
{
	return io->segments ? &io->segments[io->index] : &io->single;
}

struct io_segment io_next_piece(struct io *io, size_t size)
{
	while (io->offset == current_segment(io)->length) {
		io->index++;
		io->offset = 0;
		ASSERT(io->index < io->count);
	}
	const struct io_segment *segment = current_segment(io);
	return (struct io_segment){uaddr_add(segment->base, io->offset),
				   min_size(min_size(size, io_left(io)), segment->length - io->offset)};
}

void io_advance(struct io *io, size_t size)
{
	io->offset += size;
	io->done += size;
}

static size_t put_piece(const struct io *io, struct io_segment piece, const char *source)
{
	return io->is_watched ? mm_write(io->task->mm, piece.base, source, piece.length)
			      : copy_prefix_to_user(io->task, piece.base, source, piece.length);
}

// Exactly one of `source` and `target` is set: the Sentry's end of the copy.
static long move(struct io *io, const char *source, char *target, size_t size)
{
	size = min_size(size, io_left(io));
	if (io->local && size > 0) {
		memcpy(target ? target : io->local + io->done, source ? source : io->local + io->done, size);
		io->done += size;
		return (long)size;
	}

	size_t moved = 0;
	while (moved < size) {
		struct io_segment piece = io_next_piece(io, size - moved);
		size_t copied =
			source ? put_piece(io, piece, source + moved)
			       : copy_prefix_from_user(io->task, target + moved, piece.base, piece.length);
		io_advance(io, copied);
		moved += copied;
		if (copied < piece.length)
			return moved ? (long)moved : -EFAULT;
	}
	return (long)moved;
}

long io_put(struct io *io, const void *data, size_t size)
{
	return move(io, data, NULL, size);
}

long io_get(struct io *io, void *data, size_t size)
{
	return move(io, NULL, data, size);
}

void io_rewind(struct io *io, size_t size)
{
	ASSERT(size <= io->done);
	io->done -= size;
	if (io->local)
		return;
	while (size > io->offset) {
		size -= io->offset;
		io->index--;
		io->offset = current_segment(io)->length;
	}
	io->offset -= size;
}

void io_limit(struct io *io, size_t size)
{
	io->total = io->done + min_size(size, io_left(io));
}
