#include "sentry/fs/pipe/pipe.h"

#include <errno.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "sentry/fs/pipe/queue_io.h"
#include "sentry/task/signal.h"
#include "sentry/vfs/hooks.h"

#define READABLE (POLLIN | POLLRDNORM)
#define WRITABLE (POLLOUT | POLLWRNORM)

// Counted like `consumed`.
struct packet {
	uint64_t start, end;
};

struct pipe_end {
	struct file file;
	struct pipe *pipe;
	struct inode *inode;
	// A reader that came before any writer hears of no hang-up until this many have come.
	uint64_t awaited_writers;
};

static const struct file_ops pipe_ops;

static struct pipe_end *as_end(struct file *file)
{
	return container_of(file, struct pipe_end, file);
}

struct pipe *pipe_of(struct file *file)
{
	return file->ops == &pipe_ops ? as_end(file)->pipe : NULL;
}

// ---- Moving bytes

static size_t room_in(const struct pipe *pipe)
{
	return pipe->capacity - min_size(pipe->capacity, pipe->bytes.length);
}

// As on Linux, each packet takes a page of the capacity.
static bool is_full(const struct pipe *pipe)
{
	return room_in(pipe) < PIPE_BUF ||
	       pipe->packets.length / sizeof(struct packet) >= pipe->capacity / PIPE_BUF;
}

static const struct packet *first_packet(const struct pipe *pipe)
{
	return pipe->packets.length ? (const struct packet *)byte_queue_front(&pipe->packets) : NULL;
}

long pipe_readable(const struct pipe *pipe)
{
	if (pipe->lent || (!pipe->bytes.length && pipe->writers))
		return -EAGAIN;
	return (long)pipe->bytes.length;
}

long pipe_writable(const struct pipe *pipe, struct task *task)
{
	if (!pipe->readers) {
		signal_raise(task, SIGPIPE);
		return -EPIPE;
	}
	return room_in(pipe) ? (long)room_in(pipe) : -EAGAIN;
}

int pipe_append(struct pipe *pipe, const void *data, size_t size)
{
	int error = byte_queue_add(&pipe->bytes, data, size);
	wait_queue_wake(&pipe->queue, READABLE);
	return error;
}

void pipe_consume(struct pipe *pipe, size_t size)
{
	bool was_full = is_full(pipe);
	byte_queue_drop(&pipe->bytes, size);
	pipe->consumed += size;
	while (first_packet(pipe) && first_packet(pipe)->end <= pipe->consumed)
		byte_queue_drop(&pipe->packets, sizeof(struct packet));
	if (was_full && !is_full(pipe))
		wait_queue_wake(&pipe->queue, WRITABLE);
}

static long pipe_read(struct file *file, struct io *io, off_t *position)
{
	struct pipe *pipe = as_end(file)->pipe;
	long available = io_left(io) ? pipe_readable(pipe) : 0;
	if (available <= 0)
		return available;

	const struct packet *packet = first_packet(pipe);
	size_t limit = packet ? packet->end - pipe->consumed : (size_t)available;
	long copied = queue_peek(&pipe->bytes, 0, io, limit);
	if (copied <= 0)
		return copied;
	// What does not fit of a packet is lost.
	bool reached_packet = packet && pipe->consumed + copied > packet->start;
	pipe_consume(pipe, reached_packet ? limit : (size_t)copied);
	return copied;
}

static long write_packets(struct pipe *pipe, struct io *io)
{
	long written = 0;
	while (io_left(io) && !is_full(pipe)) {
		struct packet *packet = byte_queue_reserve(&pipe->packets, sizeof(*packet));
		if (!packet)
			return written ? written : -ENOMEM;
		packet->start = pipe->consumed + pipe->bytes.length;
		long copied = queue_fill(&pipe->bytes, io, PIPE_BUF);
		packet->end = pipe->consumed + pipe->bytes.length;
		byte_queue_commit(&pipe->packets, copied > 0 ? sizeof(*packet) : 0);
		if (copied < 0)
			return written ? written : copied;
		written += copied;
	}
	return written ? written : -EAGAIN;
}

static long pipe_write(struct file *file, struct io *io, off_t *position)
{
	struct pipe *pipe = as_end(file)->pipe;
	size_t size = io_left(io);
	long room = size ? pipe_writable(pipe, io->task) : 0;
	if (room <= 0)
		return room;
	if (size <= PIPE_BUF && size > (size_t)room)
		return -EAGAIN;

	long written = file->flags & O_DIRECT ? write_packets(pipe, io) : queue_fill(&pipe->bytes, io, room);
	if (written > 0)
		wait_queue_wake(&pipe->queue, READABLE);
	return written;
}

// ---- The other operations

static uint32_t pipe_poll(struct file *file, struct task *task)
{
	const struct pipe_end *end = as_end(file);
	const struct pipe *pipe = end->pipe;
	uint32_t ready = 0;
	if (file_is_readable(file)) {
		ready |= pipe_readable(pipe) > 0 ? READABLE : 0;
		ready |= !pipe->writers && !pipe->lent && pipe->writer_arrivals >= end->awaited_writers
				 ? POLLHUP
				 : 0;
	}
	if (file_is_writable(file))
		ready |= (is_full(pipe) ? 0 : WRITABLE) | (pipe->readers ? 0 : POLLERR);
	return ready;
}

static long pipe_ioctl(struct file *file, struct task *task, unsigned request, struct uaddr argument)
{
	int length = (int)as_end(file)->pipe->bytes.length;
	return request == FIONREAD ? copy_to_user(task, argument, &length, sizeof(length)) : -ENOTTY;
}

static long resize(struct pipe *pipe, uint32_t wanted)
{
	if (wanted > 2 * GIB)
		return -EINVAL;
	size_t capacity = PIPE_BUF;
	while (capacity < wanted)
		capacity *= 2;
	if (capacity > PIPE_MAX_CAPACITY)
		return -EPERM;
	if (capacity < pipe->bytes.length)
		return -EBUSY;
	pipe->capacity = capacity;
	wait_queue_wake(&pipe->queue, WRITABLE);
	return (long)capacity;
}

static long pipe_fcntl(struct file *file, struct task *task, int command, uint64_t argument)
{
	struct pipe *pipe = as_end(file)->pipe;
	if (command == F_GETPIPE_SZ)
		return (long)pipe->capacity;
	return command == F_SETPIPE_SZ ? resize(pipe, argument) : -EINVAL;
}

static void pipe_release(struct file *file)
{
	struct pipe_end *end = as_end(file);
	struct pipe *pipe = end->pipe;
	if (file_is_readable(file) && !--pipe->readers)
		wait_queue_wake(&pipe->queue, WRITABLE | POLLERR);
	if (file_is_writable(file) && !--pipe->writers)
		wait_queue_wake(&pipe->queue, READABLE | POLLHUP);
	if (!pipe->readers && !pipe->writers) {
		if (end->inode)
			end->inode->fifo = NULL;
		byte_queue_clear(&pipe->bytes);
		byte_queue_clear(&pipe->packets);
		mem_free(pipe);
	}
	mem_free(end);
}

static const struct file_ops pipe_ops = {
	.read = pipe_read,
	.write = pipe_write,
	.poll = pipe_poll,
	.ioctl = pipe_ioctl,
	.fcntl = pipe_fcntl,
	.release = pipe_release,
};

// ---- Opening

// An end of `pipe`, or of a new one if that is NULL.
static struct file *open_end(struct pipe *pipe, int flags)
{
	SCOPED_MEM struct pipe_end *end = mem_alloc(sizeof(*end));
	if (!end)
		return NULL;
	if (!pipe) {
		pipe = mem_alloc(sizeof(*pipe));
		if (!pipe)
			return NULL;
		pipe->capacity = PIPE_DEFAULT_CAPACITY;
	}
	file_init(&end->file, &pipe_ops, flags);
	end->file.queue = &pipe->queue;
	end->pipe = pipe;
	pipe->readers += file_is_readable(&end->file);
	pipe->reader_arrivals += file_is_readable(&end->file);
	pipe->writers += file_is_writable(&end->file);
	pipe->writer_arrivals += file_is_writable(&end->file);
	return &TAKE(end)->file;
}

// The inode outlives the end, whose path or whose opener holds it.
static void bind_end(struct file *file, struct inode *inode)
{
	as_end(file)->inode = inode;
	inode->fifo = as_end(file)->pipe;
}

int pipe_create(struct task *task, int flags, struct file **read_end, struct file **write_end)
{
	SCOPED_FILE struct file *reader = open_end(NULL, O_RDONLY | (flags & O_NONBLOCK));
	if (!reader)
		return -ENOMEM;
	int error = file_attach_unnamed(reader, task, S_IFIFO | 0600);
	if (error)
		return error;
	SCOPED_FILE struct file *writer =
		open_end(pipe_of(reader), O_WRONLY | (flags & (O_NONBLOCK | O_DIRECT)));
	if (!writer)
		return -ENOMEM;
	writer->path = path_get(&reader->path);
	bind_end(reader, file_inode(reader));
	bind_end(writer, file_inode(reader));
	*read_end = TAKE(reader);
	*write_end = TAKE(writer);
	return 0;
}

// A partner counts even if it has left again by the time this task runs.
static int await_partner(struct pipe *pipe, struct task *task, const uint64_t *arrivals)
{
	uint64_t before = *arrivals;
	int error = 0;
	while (*arrivals == before && !error)
		error = wait_on(task, &pipe->queue, WAIT_ANY, NEVER);
	return *arrivals == before ? error : 0;
}

static int meet_other_end(struct file *file, struct task *task)
{
	struct pipe *pipe = as_end(file)->pipe;
	// No POLL* bit changes, so only those that wait for anything are told.
	wait_queue_wake(&pipe->queue, POLLNVAL);
	if (!pipe->readers)
		return file_is_nonblocking(file) ? -ENXIO : await_partner(pipe, task, &pipe->reader_arrivals);
	if (pipe->writers)
		return 0;
	as_end(file)->awaited_writers = pipe->writer_arrivals + 1;
	return file_is_nonblocking(file) ? 0 : await_partner(pipe, task, &pipe->writer_arrivals);
}

int fifo_open(struct task *task, struct inode *inode, int flags, struct file **out)
{
	if ((flags & O_ACCMODE) == O_ACCMODE || flags & O_DIRECT)
		return -EINVAL;
	SCOPED_FILE struct file *file = open_end(inode->fifo, flags);
	if (!file)
		return -ENOMEM;
	bind_end(file, inode);
	bool is_named = inode->filesystem->magic != PIPEFS_MAGIC;
	int error = is_named ? meet_other_end(file, task) : 0;
	if (!error)
		*out = TAKE(file);
	return error;
}
