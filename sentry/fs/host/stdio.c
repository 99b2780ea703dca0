#include "sentry/fs/host/stdio.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "sentry/account/quota.h"
#include "sentry/fs/host/stream.h"
#include "sentry/fs/host/terminal.h"
#include "sentry/fs/tty/ioctl.h"
#include "sentry/task/task.h"
#include "sentry/vfs/devices.h"

#define CHUNK (256 * KIB)

// One of the caller's descriptors. Opening it again, through /dev/stdout or /proc, gives another file on it.
struct shared_inode {
	struct inode inode;
	struct host_stream stream; // only for host_stream_call, unless `is_stream`
	struct wait_queue queue;
	struct list_node link; // in stdio->streams
	bool is_stream;
	int access; // O_RDONLY, O_WRONLY or O_RDWR: no file on it gets more
	int copy;   // in a virtual machine, the memory file that mappings are made from; -1 until one is
};

static struct shared_inode *shared_of(struct inode *inode)
{
	return container_of(inode, struct shared_inode, inode);
}

static struct host_stream *stream_of(struct file *file)
{
	return &shared_of(file_inode(file))->stream;
}

static long call(struct file *file, struct lent_request request, void *data, bool may_wait)
{
	return host_stream_call(stream_of(file), request, data, may_wait);
}

static int describe(struct host_stream *stream, struct lent_description *out)
{
	return (int)host_stream_call(stream, LENT_DESCRIBE_REQUEST, out, false);
}

static void file_free(struct file *file)
{
	mem_free(file);
}

// ---- Pipes, sockets and whatever else cannot seek

static long stream_read(struct file *file, struct io *io, off_t *position)
{
	return host_stream_read(stream_of(file), io);
}

static long stream_write(struct file *file, struct io *io, off_t *position)
{
	long total = 0, written;
	do {
		written = host_stream_write(stream_of(file), io);
		total += max_i64(written, 0);
	} while (written > 0 && io_left(io));
	if (written == -EPIPE)
		signal_raise(io->task, SIGPIPE);
	return total ? total : written;
}

static uint32_t stream_poll(struct file *file, struct task *task)
{
	return host_stream_poll(stream_of(file));
}

static long stream_ioctl(struct file *file, struct task *task, unsigned request, struct uaddr argument)
{
	if (request != FIONREAD)
		return -ENOTTY;
	return ioctl_answer(task, argument, host_stream_readable_bytes(stream_of(file)));
}

static long stream_fcntl(struct file *file, struct task *task, int command, uint64_t argument)
{
	if (command == F_GETPIPE_SZ)
		return call(file, (struct lent_request){.operation = LENT_PIPE_SIZE}, NULL, false);
	return command == F_SETPIPE_SZ ? -EPERM : -EINVAL;
}

static const struct file_ops stream_ops = {
	.read = stream_read,
	.write = stream_write,
	.poll = stream_poll,
	.ioctl = stream_ioctl,
	.fcntl = stream_fcntl,
	.release = file_free,
};

// ---- Files and devices. Without a position, the host uses the offset that it shares with the caller.

// Stdout and stderr may share their offset, so this is not kept for each.
static bool has_sought;

static off_t plain_seek(struct file *file, struct task *task, off_t offset, int whence)
{
	has_sought |= file_is_writable(file) && (offset || whence != SEEK_CUR);
	return call(file, (struct lent_request){LENT_SEEK, whence, .offset = offset}, NULL, false);
}

static long read_chunk(struct file *file, struct io *io, off_t *position, struct iovec chunk)
{
	struct lent_request request = {LENT_READ, 0, position ? *position : -1, chunk.iov_len};
	long got = call(file, request, chunk.iov_base, true);
	if (got <= 0)
		return got;
	long copied = io_put(io, chunk.iov_base, got);
	if (!position && copied < got)
		plain_seek(file, io->task, max_i64(copied, 0) - got, SEEK_CUR);
	return copied;
}

static long write_chunk(struct file *file, struct io *io, off_t *position, struct iovec chunk)
{
	long got = io_get(io, chunk.iov_base, chunk.iov_len);
	if (got < 0)
		return got;
	off_t offset = position ? *position : -1;
	int flags = file->flags & O_APPEND || (position && offset == POSITION_APPEND) ? RWF_APPEND : 0;
	if (!inode_is_regular(file_inode(file)))
		flags = 0;
	long written =
		call(file, (struct lent_request){LENT_WRITE, flags, offset, got}, chunk.iov_base, true);
	io_rewind(io, got - max_i64(written, 0));
	return written;
}

static long move_chunks(struct file *file, struct io *io, off_t *position,
			long (*move)(struct file *, struct io *, off_t *, struct iovec))
{
	SCOPED_MEM char *bytes = mem_alloc_raw(min_size(io_left(io), CHUNK) + 1);
	if (!bytes)
		return -ENOMEM;
	long total = 0;
	while (io_left(io)) {
		size_t size = min_size(io_left(io), CHUNK);
		long moved = move(file, io, position, (struct iovec){bytes, size});
		if (moved < 0)
			return total ? total : moved;
		total += moved;
		if (position && *position != POSITION_APPEND)
			*position += moved;
		if ((size_t)moved < size)
			break;
	}
	return total;
}

static long plain_read(struct file *file, struct io *io, off_t *position)
{
	return move_chunks(file, io, position, read_chunk);
}

struct destination {
	struct file *file;
	off_t *position;
};

static long write_chunks(void *context, struct io *io)
{
	const struct destination *to = context;
	return move_chunks(to->file, io, to->position, write_chunk);
}

// Then every byte has to pass through plain_write.
static bool output_is_counted(void)
{
	return quota_limit(LIMIT_OUTPUT) != UNLIMITED;
}

// Whoever reads the file gets a hole's zeros like any other output.
static int count_hole_up_to(struct inode *inode, off_t end)
{
	if (!output_is_counted() || !inode_is_regular(inode))
		return 0;
	struct lent_description description;
	int error = describe(&shared_of(inode)->stream, &description);
	if (!error && end > description.status.st_size)
		quota_output_hole(end - description.status.st_size);
	return error;
}

static long plain_write(struct file *file, struct io *io, off_t *position)
{
	int error = 0;
	if (output_is_counted() && (position || has_sought) && !(file->flags & O_APPEND) && io_left(io))
		error = count_hole_up_to(file_inode(file),
					 position ? *position : plain_seek(file, io->task, 0, SEEK_CUR));
	return error ? error : quota_output(io, write_chunks, &(struct destination){file, position});
}

// Gives a memory file with the content.
static int copy_from_host(struct file *file)
{
	SCOPED_MEM char *bytes = mem_alloc_raw(CHUNK);
	SCOPED_FD int copy = bytes ? (int)host_result(memfd_create("stdio", MFD_CLOEXEC)) : -ENOMEM;
	long got = copy < 0 ? copy : 1;
	for (off_t offset = 0; got > 0; offset += got) {
		got = call(file, (struct lent_request){LENT_READ, 0, offset, CHUNK}, bytes, true);
		if (got > 0 && host_write_all(copy, bytes, got) < 0)
			got = -ENOMEM;
	}
	return got < 0 ? (int)got : take_fd(&copy);
}

// It shows the file as it was when it was first mapped.
static int map_copy(struct file *file, struct mapping_source *out)
{
	struct shared_inode *shared = shared_of(file_inode(file));
	SCOPED_FD int copy = shared->copy < 0 ? copy_from_host(file) : -1;
	if (shared->copy < 0 && copy < 0)
		return copy;
	if (shared->copy < 0)
		shared->copy = take_fd(&copy);
	*out = (struct mapping_source){.host_fd = shared->copy};
	return 0;
}

static int plain_mmap(struct file *file, int protection, bool shared, struct mapping_source *out)
{
	if (!inode_is_regular(file_inode(file)))
		return -ENODEV;
	if (host_stream_is_remote())
		return map_copy(file, out);
	*out = (struct mapping_source){.host_fd = stream_of(file)->fd,
				       .may_write_shared = file_is_writable(file) && !output_is_counted()};
	return 0;
}

static int plain_sync(struct file *file, bool data_only)
{
	return (int)call(file, (struct lent_request){LENT_SYNC, .detail = data_only}, NULL, true);
}

static const struct file_ops plain_ops = {
	.read = plain_read,
	.write = plain_write,
	.seek = plain_seek,
	.mmap = plain_mmap,
	.sync = plain_sync,
	.release = file_free,
	.positioned = true,
	.keeps_position = true,
};

// A regular file that is opened again for reading starts at its beginning, as on Linux.
static const struct file_ops reread_ops = {
	.read = plain_read,
	.seek = file_seek_sized,
	.mmap = plain_mmap,
	.release = file_free,
	.positioned = true,
};

// ---- The inode

static int new_file(struct shared_inode *shared, const struct file_ops *ops, int flags, struct file **out)
{
	struct file *file = mem_alloc(sizeof(*file));
	if (!file)
		return -ENOMEM;
	file_init(file, shared->is_stream ? &stream_ops : ops, flags);
	file->queue = shared->is_stream ? &shared->queue : NULL;
	*out = file;
	return 0;
}

// It never truncates: the new file shares the caller's offset, and `> /dev/stderr` must not wipe a log.
static int shared_open(struct task *task, struct dentry *dentry, int flags, struct file **out)
{
	struct shared_inode *shared = shared_of(dentry->inode);
	int access = flags & O_ACCMODE;
	if (shared->access != O_RDWR && access != shared->access)
		return -EACCES;
	bool rereads = access == O_RDONLY && inode_is_regular(dentry->inode);
	return new_file(shared, rereads ? &reread_ops : &plain_ops, flags & ~O_TRUNC, out);
}

static void take_status(struct attributes *attributes, const struct stat *status)
{
	attributes->links = status->st_nlink;
	attributes->size = status->st_size;
	attributes->blocks = status->st_blocks;
	attributes->accessed = status->st_atim;
	attributes->modified = status->st_mtim;
	attributes->changed = status->st_ctim;
}

static int shared_refresh(struct task *task, struct dentry *dentry)
{
	if (shared_of(dentry->inode)->stream.revoked)
		return 0;
	struct lent_description description;
	int error = describe(&shared_of(dentry->inode)->stream, &description);
	if (!error)
		take_status(&dentry->inode->attributes, &description.status);
	return error;
}

static int shared_change(struct task *task, struct dentry *dentry, const struct attribute_change *change)
{
	if (!(change->fields & CHANGE_SIZE))
		return -EPERM;
	if (shared_of(dentry->inode)->is_stream)
		return -EINVAL;
	struct lent_request request = {LENT_TRUNCATE, .offset = change->size};
	long result = count_hole_up_to(dentry->inode, change->size);
	if (result == 0)
		result = host_stream_call(&shared_of(dentry->inode)->stream, request, NULL, true);
	return result ? (int)result : shared_refresh(task, dentry);
}

static void shared_release(struct inode *inode)
{
	list_remove(&shared_of(inode)->link);
	host_stream_close(&shared_of(inode)->stream);
	host_close(&shared_of(inode)->copy);
	mem_free(shared_of(inode));
}

static const struct inode_ops shared_ops = {
	.refresh = shared_refresh,
	.open = shared_open,
	.change = shared_change,
	.release = shared_release,
};

// A socket passes for a pipe: it carries only bytes here, and programs that see a socket ask it for more.
static mode_t mode_inside(mode_t mode)
{
	return S_ISSOCK(mode) ? S_IFIFO | 0600 : (mode & (S_IFMT | 0666)) | 0600;
}

static struct shared_inode *shared_new(struct task *owner, int host_fd,
				       const struct lent_description *description)
{
	const struct stat *status = &description->status;
	struct shared_inode *shared = mem_alloc(sizeof(*shared));
	if (!shared)
		return NULL;
	inode_init(&shared->inode, anonymous_filesystem(), &shared_ops, mode_inside(status->st_mode));
	shared->stream = (struct host_stream){.fd = host_fd, .queue = &shared->queue};
	shared->access = description->flags & O_ACCMODE;
	shared->is_stream = !description->can_seek;
	shared->copy = -1;

	struct attributes *attributes = &shared->inode.attributes;
	take_status(attributes, status);
	attributes->uid = owner->credentials->fsuid;
	attributes->gid = owner->credentials->fsgid;
	attributes->device = status->st_dev;
	attributes->number = status->st_ino;
	attributes->special_device = status->st_rdev;
	return shared;
}

static int attach(struct file *file, struct inode *inode)
{
	char name[40];
	snprintf(name, sizeof(name), "%s:[%" PRIu64 "]", S_ISFIFO(inode->attributes.mode) ? "pipe" : "host",
		 inode->attributes.number);
	return file_attach_inode(file, inode, name);
}

int stdio_open(struct stdio *stdio, struct task *task, int host_fd, struct file **out)
{
	SCOPED_FD int fd = host_fd;
	struct lent_description description;
	const struct stat *status = &description.status;
	int error = host_stream_begin(fd, &description);
	if (error)
		return error;
	if (S_ISDIR(status->st_mode))
		return -EISDIR;
	int flags = description.flags & (O_ACCMODE | O_APPEND | O_NONBLOCK);
	if (S_ISCHR(status->st_mode) && status->st_rdev == DEVICE_NULL && !output_is_counted())
		return path_open(location_at_cwd(task, "/dev/null"), flags, 0, out);
	if (is_caller_terminal(stdio, &description))
		return caller_terminal_open(stdio, task, take_fd(&fd), flags, out);

	struct shared_inode *shared = shared_new(task, fd, &description);
	if (!shared)
		return -ENOMEM;
	take_fd(&fd);
	if (shared->is_stream)
		list_append(&stdio->streams, &shared->link);
	SCOPED_INODE struct inode *inode = &shared->inode;
	SCOPED_FILE struct file *file = NULL;
	error = new_file(shared, &plain_ops, flags, &file);
	if (!error)
		error = attach(file, inode);
	if (!error)
		*out = TAKE(file);
	return error;
}

void stdio_revoke(struct stdio *stdio)
{
	list_for_each_safe(shared, &stdio->streams, struct shared_inode, link) {
		list_remove(&shared->link);
		host_stream_revoke(&shared->stream);
	}
	caller_terminal_revoke(stdio);
}
