// Reading and writing: positions, limits and waiting, the same for every kind of file.
#include <errno.h>
#include <poll.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sentry/account/quota.h"
#include "sentry/task/task.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/file.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/permission.h"
#include "sentry/vfs/watch.h"

#ifndef RWF_NOAPPEND
#define RWF_NOAPPEND 0x20
#endif
#define KNOWN_FLAGS (RWF_HIPRI | RWF_DSYNC | RWF_SYNC | RWF_NOWAIT | RWF_APPEND | RWF_NOAPPEND)
#define COPY_CHUNK (128 * KIB)

struct transfer {
	struct file *file;
	struct io *io;
	bool writing;
	int flags; // RWF_*
};

static long attempt(const struct transfer *transfer, off_t *position)
{
	const struct file_ops *ops = transfer->file->ops;
	return (transfer->writing ? ops->write : ops->read)(transfer->file, transfer->io, position);
}

static bool may_wait(const struct transfer *transfer)
{
	const struct file *file = transfer->file;
	return file->queue && !file->ops->waits_itself && !file_is_nonblocking(file) &&
	       !(transfer->flags & RWF_NOWAIT);
}

// A file with no type, such as an eventfd, takes one record at a time.
static bool is_unfinished(const struct transfer *transfer, long result)
{
	return result == -EAGAIN || (transfer->writing && result > 0 && io_left(transfer->io) > 0 &&
				     (file_inode(transfer->file)->attributes.mode & S_IFMT));
}

static long attempt_until_done(const struct transfer *transfer, off_t *position)
{
	long result = attempt(transfer, position);
	if (!is_unfinished(transfer, result) || !may_wait(transfer))
		return result;

	struct task *task = transfer->io->task;
	SCOPED_WAITER struct waiter waiter = {.events = transfer->writing ? POLLOUT : POLLIN, .task = task};
	wait_queue_add(transfer->file->queue, &waiter);
	long total = max_i64(result, 0);
	do {
		result = attempt(transfer, position);
		total += max_i64(result, 0);
		if (result == -EAGAIN && task_block(task, NEVER) != 0)
			result = -ERESTARTSYS;
	} while (is_unfinished(transfer, result));
	return total > 0 ? total : result;
}

// Cuts a write to a regular file down to RLIMIT_FSIZE.
static int limit_write(const struct transfer *transfer, off_t position)
{
	struct task *task = transfer->io->task;
	uint64_t limit = task ? task_limit(task, RLIMIT_FSIZE) : RLIM_INFINITY;
	if (limit >= INT64_MAX)
		return 0;
	if (position == POSITION_APPEND) {
		struct attributes attributes;
		int error = path_attributes(task, &transfer->file->path, &attributes);
		if (error)
			return error;
		position = attributes.size;
	}
	int error = permit_file_size(task, (uint64_t)position + 1);
	if (!error)
		io_limit(transfer->io, limit - position);
	return error;
}

static long write_regular(const struct transfer *transfer, off_t *position)
{
	struct file *file = transfer->file;
	if (io_left(transfer->io) == 0)
		return 0;
	bool appends = (transfer->flags & RWF_APPEND) ||
		       ((file->flags & O_APPEND) && !(transfer->flags & RWF_NOAPPEND));
	off_t at = appends ? POSITION_APPEND : *position;
	long result = limit_write(transfer, at);
	if (result == 0)
		result = attempt_until_done(transfer, &at);
	if (result <= 0)
		return result;
	// Another grant or descriptor may lead to the same file on the host.
	platform_next_epoch(false);
	if (at != POSITION_APPEND)
		*position = at;

	bool whole = (file->flags & O_SYNC) == O_SYNC || (transfer->flags & RWF_SYNC);
	bool syncs = whole || (file->flags & O_DSYNC) || (transfer->flags & RWF_DSYNC);
	int error = syncs && file->ops->sync ? file->ops->sync(file, !whole) : 0;
	return error ? error : result;
}

static long transfer_at(const struct transfer *transfer, off_t *position)
{
	off_t end;
	if (*position < 0 || add_overflows(*position, io_left(transfer->io), &end))
		return -EINVAL;
	if (transfer->writing && inode_is_regular(file_inode(transfer->file)))
		return write_regular(transfer, position);
	return attempt_until_done(transfer, position);
}

static long transfer_at_own_position(const struct transfer *transfer)
{
	struct file *file = transfer->file;
	if (!file->ops->positioned || file->ops->keeps_position)
		return attempt_until_done(transfer, NULL);
	// The mutex cannot be interrupted, so it is only for files that never wait for a peer.
	if (file->queue)
		return transfer_at(transfer, &file->position);
	fiber_mutex_lock(&file->positioning);
	long result = transfer_at(transfer, &file->position);
	fiber_mutex_unlock(&file->positioning);
	return result;
}

static int check_transfer(const struct transfer *transfer, bool has_offset)
{
	const struct file *file = transfer->file;
	if (has_offset && !file->ops->positioned)
		return -ESPIPE;
	if (!(transfer->writing ? file_is_writable(file) : file_is_readable(file)))
		return -EBADF;
	if (!(transfer->writing ? file->ops->write : file->ops->read))
		return -EINVAL;
	if ((transfer->flags & ~KNOWN_FLAGS) || ((transfer->flags & RWF_NOWAIT) && file->ops->waits_itself))
		return -EOPNOTSUPP;
	return (transfer->flags & RWF_APPEND) && (transfer->flags & RWF_NOAPPEND) ? -EINVAL : 0;
}

struct placed_transfer {
	const struct transfer *transfer;
	off_t *offset;
};

static long move_piece(void *context, struct io *io)
{
	const struct placed_transfer *placed = context;
	return placed->offset ? transfer_at(placed->transfer, placed->offset)
			      : transfer_at_own_position(placed->transfer);
}

// Where set-id bits count, a write without the privilege takes them away first.
static int drop_set_id(const struct path *path, const struct task *task)
{
	const struct inode *inode = path_inode(path);
	if (!(inode->attributes.mode & (S_ISUID | S_ISGID)) || !(path->mount->flags & MOUNT_SET_ID) ||
	    !inode_is_regular(inode) || !task || task_capable(task, CAP_FSETID))
		return 0;
	mode_t fragile = inode_fragile_bits(inode, task);
	return fragile ? path_chmod(NULL, path, inode->attributes.mode & ~fragile) : 0;
}

static long run_transfer(const struct transfer *transfer, off_t *offset)
{
	struct placed_transfer placed = {transfer, offset};
	// Only what is stored can be allocated: not what /proc makes up, nor the caller's stdout.
	bool is_stored = transfer->file->ops->allocate;
	long result = check_transfer(transfer, offset);
	if (result == 0 && transfer->writing && is_stored)
		result = drop_set_id(&transfer->file->path, transfer->io->task);
	if (result == 0)
		result = is_stored ? quota_pace(transfer->io, move_piece, &placed)
				   : move_piece(&placed, transfer->io);
	if (result > 0)
		watch_report_file(transfer->file->path.dentry, transfer->writing ? IN_MODIFY : IN_ACCESS);
	return result;
}

long file_read(struct file *file, struct io *io, off_t *offset, int flags)
{
	return run_transfer(&(struct transfer){file, io, false, flags}, offset);
}

long file_write(struct file *file, struct io *io, off_t *offset, int flags)
{
	return run_transfer(&(struct transfer){file, io, true, flags}, offset);
}

long file_read_at(struct file *file, struct task *task, void *data, size_t size, off_t offset)
{
	struct io io = io_from_local(task, data, size);
	struct transfer transfer = {file, &io, false, 0};
	long result = check_transfer(&transfer, true);
	if (result)
		return result;
	do
		result = transfer_at(&transfer, &offset);
	while (result > 0 && io_left(&io) > 0);
	return result < 0 ? result : (long)io.done;
}

// Moves one chunk. Only what was written counts as read.
static long copy_chunk(struct io *chunk, struct file *from, off_t *from_offset, struct file *to,
		       off_t *to_offset)
{
	long got = file_read(from, chunk, from_offset, 0);
	if (got <= 0)
		return got;
	struct io out = io_from_local(chunk->task, chunk->local, got);
	long written = file_write(to, &out, to_offset, 0);
	off_t unwritten = got - max_i64(written, 0);
	if (from_offset)
		*from_offset -= unwritten;
	else if (unwritten > 0 && from->ops->seek)
		from->ops->seek(from, chunk->task, -unwritten, SEEK_CUR);
	return written;
}

long file_copy(struct task *task, struct file *from, off_t *from_offset, struct file *to, off_t *to_offset,
	       size_t size)
{
	SCOPED_MEM char *bytes = mem_alloc_raw(min_size(size, COPY_CHUNK));
	if (!bytes)
		return -ENOMEM;
	for (size_t total = 0;; fiber_yield()) {
		struct io chunk = io_from_local(task, bytes, min_size(size - total, COPY_CHUNK));
		long copied = copy_chunk(&chunk, from, from_offset, to, to_offset);
		total += max_i64(copied, 0);
		if (copied < (long)COPY_CHUNK || total == size || signal_pending(task))
			return total > 0 ? (long)total : copied;
	}
}
