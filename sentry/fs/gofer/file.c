// An open regular file in a grant. With a descriptor, nothing here calls the gofer but opening.
#include <errno.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "sentry/fs/gofer/ahead.h"
#include "sentry/fs/gofer/cache/cache.h"
#include "sentry/fs/gofer/copy_room.h"
#include "sentry/fs/gofer/follow.h"
#include "sentry/fs/gofer/operations.h"
#include "sentry/fs/gofer/space.h"
#include "sentry/fs/gofer/watch.h"
#include "sentry/vfs/hooks.h"

#define MAX_SPARE_CHUNKS 4
#define MAX_COPY_TO_MAP GIB

struct gofer_file {
	struct file file;
	struct host_file *host;
	int copy; // the content in a memory file, if the host file cannot be mapped; else -1
};

// Room for one transfer. A few are kept, since fresh ones would cost page faults on every read.
static void *spare_chunks[MAX_SPARE_CHUNKS];
static size_t spare_count;

static void *chunk_take(void)
{
	return spare_count ? spare_chunks[--spare_count] : mem_alloc_raw(FS_MAX_TRANSFER);
}

static void chunk_release(void **chunk)
{
	if (*chunk && spare_count < MAX_SPARE_CHUNKS)
		spare_chunks[spare_count++] = *chunk;
	else
		mem_free(*chunk);
}
#define SCOPED_CHUNK __attribute__((cleanup(chunk_release)))

static struct gofer_file *gofer_file_of(const struct file *file)
{
	return container_of(file, struct gofer_file, file);
}

static struct host_file *host_of(const struct file *file)
{
	return host_file_latest(gofer_file_of(file)->host);
}

static long read_file(struct file *file, struct io *io, off_t *position)
{
	SCOPED_CHUNK void *chunk = chunk_take();
	if (!chunk)
		return -ENOMEM;
	long total = 0;
	while (io_left(io)) {
		long wanted = (long)min_size(io_left(io), FS_MAX_TRANSFER);
		long got =
			host_file_io(host_of(file), &(struct fs_io){FS_IO_READ, 0, *position, wanted}, chunk);
		if (got > 0)
			got = io_put(io, chunk, (size_t)got);
		if (got < 0)
			return total ? total : got;
		total += got;
		*position += got;
		if (got < wanted)
			break;
	}
	return total;
}

static long write_chunk(struct host_file *host, void *chunk, long size, bool append, off_t *position)
{
	struct gofer_node *node = host->node;
	off_t old_size = node->counted_size, start = append ? old_size : *position;
	size = min_i64(size, max_i64(space_furthest_end(node) - start, 1));
	int error = space_extend(node, start + size);
	if (error)
		return error;
	struct fs_io io = {append ? FS_IO_APPEND : FS_IO_WRITE, 0, append ? 0 : *position, size};
	long put = host_file_io(host, &io, chunk);
	if (put < size && node->counted_size == start + size)
		space_settle(node, old_size);
	if (put > 0)
		space_reach(node, start + put);
	// A reply from the gofer has told of the new size and times.
	if (!host->content)
		node_outdate(host->node);
	if (put >= 0)
		*position = append ? io.offset : *position + put;
	return put;
}

static long write_file(struct file *file, struct io *io, off_t *position)
{
	SCOPED_CHUNK void *chunk = chunk_take();
	if (!chunk)
		return -ENOMEM;
	bool append = *position == POSITION_APPEND;
	long total = 0;
	while (io_left(io)) {
		long size = io_get(io, chunk, FS_MAX_TRANSFER);
		long put = size < 0 ? size : write_chunk(host_of(file), chunk, size, append, position);
		if (size > 0)
			io_rewind(io, (size_t)(size - max_i64(put, 0)));
		if (put < 0)
			return total ? total : put;
		total += put;
		if (put < size)
			break;
	}
	return total;
}

static off_t seek_file(struct file *file, struct task *task, off_t offset, int whence)
{
	if (whence != SEEK_DATA && whence != SEEK_HOLE)
		return file_seek_sized(file, task, offset, whence);
	struct fs_io io = {FS_IO_SEEK, whence, offset, 0};
	long error = offset < 0 ? -ENXIO : host_file_io(host_of(file), &io, NULL);
	if (error)
		return error;
	file->position = io.offset;
	return io.offset;
}

static int sync_file(struct file *file, bool data_only)
{
	return (int)host_file_io(host_of(file), &(struct fs_io){FS_IO_SYNC, data_only, 0, 0}, NULL);
}

static int allocate_file(struct file *file, int mode, off_t offset, off_t length)
{
	struct host_file *host = host_of(file);
	off_t old_size = host->node->counted_size;
	off_t end = (mode & FALLOC_FL_INSERT_RANGE ? old_size : offset) + length;
	bool adds = !(mode & FALLOC_FL_PUNCH_HOLE);
	int error = adds ? space_extend(host->node, end) : 0;
	if (error)
		return error;
	host->node->has_room_past_end |= adds && (mode & FALLOC_FL_KEEP_SIZE);
	error = (int)host_file_io(host, &(struct fs_io){FS_IO_ALLOCATE, mode, offset, length}, NULL);
	if (!error && adds)
		space_reach(host->node, end);
	else if (adds && host->node->counted_size == end)
		space_settle(host->node, old_size);
	node_outdate(host->node);
	return error;
}

// Gives a memory file with the same content.
static int copy_content(struct host_file *host)
{
	SCOPED_CHUNK void *chunk = chunk_take();
	SCOPED_FD int copy = chunk ? (int)host_result(memfd_create("copy", MFD_CLOEXEC)) : -ENOMEM;
	if (copy < 0)
		return copy;
	for (off_t offset = 0; offset <= (off_t)MAX_COPY_TO_MAP;) {
		long got = host_file_io(host, &(struct fs_io){FS_IO_READ, 0, offset, FS_MAX_TRANSFER}, chunk);
		if (got <= 0)
			return got ? (int)got : take_fd(&copy);
		int error = host_write_all(copy, chunk, (size_t)got);
		if (error)
			return error;
		offset += got;
	}
	return -ENOMEM;
}

static bool host_can_map(struct host_file *host, int protection)
{
	if (!(protection & PROT_EXEC) || host->executable)
		return true;
	struct statfs filesystem;
	host_call_begin();
	bool executable = fstatfs(host->fd, &filesystem) != 0 || !(filesystem.f_flags & ST_NOEXEC);
	host_call_end();
	host->executable = executable;
	return executable;
}

static int map_file(struct file *file, int protection, bool shared, struct mapping_source *out)
{
	struct gofer_file *self = gofer_file_of(file);
	struct host_file *host = host_of(file);
	if (host->content) {
		out->may_write_shared = file_is_writable(file);
		return cache_map(host, shared, out);
	}
	if (host_can_map(host, protection)) {
		out->host_fd = host->fd;
		out->may_write_shared = file_is_writable(file);
		return 0;
	}
	if (shared && file_is_writable(file))
		return -ENODEV;
	SCOPED_FD int copy = self->copy < 0 ? copy_content(host) : -1;
	if (self->copy < 0 && copy < 0)
		return copy;
	if (self->copy < 0)
		self->copy = take_fd(&copy);
	out->host_fd = self->copy;
	out->may_write_shared = false;
	return 0;
}

static void release_file(struct file *file)
{
	SCOPED_MEM struct gofer_file *self = gofer_file_of(file);
	struct gofer_node *node = self->host->node;
	host_close(&self->copy);
	// The last chance to learn of our writes without a call, or at all if the name is gone.
	if (file_is_writable(file) && self->host->fd >= 0 && host_file_refresh(host_of(file)) < 0)
		node_outdate(node);
	struct dentry *dentry = file->path.dentry;
	bool was_last_writer = file_is_writable(file) && --node->writer_count == 0;
	if (--node->open_count == 0) {
		struct host_file *range_locks = TAKE(node->range_locks), *whole_lock = TAKE(node->whole_lock);
		space_close(node);
		node_forget_link(node);
		host_file_close(range_locks);
		host_file_close(whole_lock);
	}
	host_file_close(self->host);
	if (was_last_writer && dentry)
		follow_last_write(dentry);
	if (file_is_writable(file))
		gofer_watch_collect_close();
	inode_put(&node->inode);
}

static const struct file_ops gofer_file_ops = {
	.read = read_file,
	.write = write_file,
	.mmap = map_file,
	.seek = seek_file,
	.sync = sync_file,
	.allocate = allocate_file,
	.lock_host = gofer_lock,
	.release = release_file,
	.positioned = true,
};

int gofer_file_new(struct host_file *host, int flags, struct file **out)
{
	struct gofer_file *self = mem_alloc(sizeof *self);
	if (!self)
		return -ENOMEM;
	file_init(&self->file, &gofer_file_ops, flags);
	self->host = host_file_get(host);
	self->copy = -1;
	inode_get(&host->node->inode);
	host->node->open_count++;
	host->node->writer_count += file_is_writable(&self->file);
	*out = &self->file;
	return 0;
}

struct host_file *gofer_file_host(const struct file *file)
{
	return file->ops == &gofer_file_ops ? host_of(file) : NULL;
}

static int open_on_host(struct dentry *dentry, int flags, struct file **out)
{
	struct gofer_node *node = node_of(dentry->inode);
	// The gofer leaves the content behind only where truncating is sure to be allowed.
	bool is_emptied = (flags & O_TRUNC) && (node->inode.attributes.mode & S_IWUSR);
	SCOPED_COPY_ROOM struct copy_room room = {0};
	if (host_file_flags(flags) != FS_OPEN_READ && copy_room_hold(&room, dentry, !is_emptied) < 0)
		return -ENOSPC;
	off_t old_size = node->counted_size;
	if (flags & O_TRUNC)
		space_settle(node, 0);
	struct host_opening opening;
	int result = host_file_open(dentry, NO_LEAF, host_file_flags(flags), 0, &opening);
	if (result < 0 && (flags & O_TRUNC))
		space_reach(node, old_size);
	if (result < 0)
		return node_call_result(dentry, result == -EISDIR || result == -ENXIO ? -ESTALE : result);
	SCOPED_HOST_FILE struct host_file *host = opening.file;
	if (!node_is(node, &opening.attributes))
		return node_call_result(dentry, -ESTALE);
	node_update(node, &opening.attributes, flags & O_TRUNC ? clock_now() : host->asked_at);
	host_file_attach(host, node);
	follow_open_files(node, dentry, NO_LEAF);
	return gofer_file_new(host, flags & ~O_TRUNC, out);
}

static struct host_file *find_shared(struct dentry *dentry, uint32_t access)
{
	struct gofer_node *node = node_of(dentry->inode);
	// A file whose name is gone, opened again through /proc, can only share what it has.
	if (dentry_is_removed(dentry))
		return host_file_share(node, access, false);
	if (access != FS_OPEN_READ)
		return NULL;
	if (grant_of(dentry->inode)->is_single_file)
		return host_file_share_recent(node);
	ahead_visit(dentry);
	return host_file_share(node, access, true);
}

int gofer_open(struct task *task, struct dentry *dentry, int flags, struct file **out)
{
	// A FIFO on the host is not opened there: the workload gets one of its own under that name.
	if (!inode_is_regular(dentry->inode))
		return S_ISFIFO(dentry->inode->attributes.mode) ? fifo_open(task, dentry->inode, flags, out)
								: -ENXIO;
	SCOPED_HOST_FILE struct host_file *shared = find_shared(dentry, host_file_flags(flags & O_ACCMODE));
	return shared ? gofer_file_new(shared, flags, out) : open_on_host(dentry, flags, out);
}
