// Open regular files of tmpfs, and the seals that they honour.
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "sentry/fs/tmp/node.h"
#include "sentry/vfs/permission.h"

#define WRITE_SEALS (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)
#define ALL_SEALS (F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | WRITE_SEALS | F_SEAL_EXEC)
#define BYTES_BETWEEN_YIELDS (4 * MIB)

struct tmp_file {
	struct file file;
	struct tmp_node *node;
};

static struct tmp_node *node_of(struct file *file)
{
	return container_of(file, struct tmp_file, file)->node;
}

void tmp_show_content(struct tmp_node *node)
{
	node->inode.attributes.size = node->content.size;
	node->inode.attributes.blocks = (int64_t)(node->content.charged / S_BLKSIZE);
}

static void note_change(struct tmp_node *node, struct task *task)
{
	mode_t fragile = inode_fragile_bits(&node->inode, task);
	if (fragile && task && !task_capable(task, CAP_FSETID))
		node->inode.attributes.mode &= ~fragile;
	tmp_show_content(node);
	inode_touch(&node->inode);
}

// As with relatime: only the first read after a change counts.
static void note_access(struct file *file)
{
	struct attributes *attributes = &node_of(file)->inode.attributes;
	nanos changed =
		max_i64(nanos_from_timespec(attributes->modified), nanos_from_timespec(attributes->changed));
	if (!(file->flags & O_NOATIME) && nanos_from_timespec(attributes->accessed) <= changed)
		attributes->accessed = inode_now();
}

static long move_chunks(struct content *content, struct io *io, off_t *position,
			long (*move)(struct content *, struct io *, off_t))
{
	size_t total = 0, yielded_at = 0;
	long result = 0;
	while (io_left(io) > 0 && (result = move(content, io, *position)) > 0) {
		*position += result;
		total += result;
		if (total - yielded_at >= BYTES_BETWEEN_YIELDS) {
			yielded_at = total;
			fiber_yield();
		}
	}
	return total > 0 ? (long)total : result;
}

static long read_file(struct file *file, struct io *io, off_t *position)
{
	note_access(file);
	return move_chunks(&node_of(file)->content, io, position, content_read);
}

static long write_locked(struct tmp_node *node, struct io *io, off_t *position)
{
	if (*position == POSITION_APPEND)
		*position = node->content.size;
	if (*position == INT64_MAX)
		return -EFBIG;
	io_limit(io, INT64_MAX - *position);
	bool grows = *position + (off_t)io_left(io) > node->content.size;
	if ((node->seals & WRITE_SEALS) || (grows && (node->seals & F_SEAL_GROW)))
		return -EPERM;
	long written = move_chunks(&node->content, io, position, content_write);
	if (written > 0)
		note_change(node, io->task);
	return written;
}

static long write_file(struct file *file, struct io *io, off_t *position)
{
	struct tmp_node *node = node_of(file);
	fiber_mutex_lock(&node->inode.changing);
	long written = write_locked(node, io, position);
	fiber_mutex_unlock(&node->inode.changing);
	return written;
}

int tmp_resize(struct tmp_node *node, struct task *task, off_t size)
{
	fiber_mutex_lock(&node->inode.changing);
	off_t old_size = node->content.size;
	bool sealed = size != old_size && (node->seals & (size < old_size ? F_SEAL_SHRINK : F_SEAL_GROW));
	int error = sealed ? -EPERM : content_resize(&node->content, size);
	if (!error)
		note_change(node, task);
	fiber_mutex_unlock(&node->inode.changing);
	return error;
}

static int allocate(struct file *file, int mode, off_t offset, off_t length)
{
	struct tmp_node *node = node_of(file);
	if (mode & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE))
		return -EOPNOTSUPP;
	bool punches = mode & FALLOC_FL_PUNCH_HOLE, passes_end = offset + length > node->content.size;
	if (punches ? node->seals & WRITE_SEALS : passes_end && (node->seals & F_SEAL_GROW))
		return -EPERM;
	int error = (punches ? content_punch : content_reserve)(&node->content, offset, length);
	if (!error && passes_end && !(mode & FALLOC_FL_KEEP_SIZE))
		error = content_resize(&node->content, offset + length);
	if (!error)
		note_change(node, NULL);
	return error;
}

static off_t seek(struct file *file, struct task *task, off_t offset, int whence)
{
	if (whence != SEEK_DATA && whence != SEEK_HOLE)
		return file_seek_sized(file, task, offset, whence);
	off_t found = content_seek(&node_of(file)->content, offset, whence);
	return found < 0 ? found : (file->position = found);
}

// Only the host knows whether a shared mapping could still write, so it is given these seals too.
static int seal_on_host(const struct tmp_node *node, unsigned seals)
{
	if (node->content.host_fd < 0 || !(seals & WRITE_SEALS))
		return 0;
	return (int)host_result(fcntl(node->content.host_fd, F_ADD_SEALS, seals & WRITE_SEALS));
}

static int map(struct file *file, int protection, bool shared, struct mapping_source *out)
{
	struct tmp_node *node = node_of(file);
	bool sealed = node->seals & WRITE_SEALS;
	if (sealed && shared && (protection & PROT_WRITE))
		return -EPERM;
	if (shared && file_is_writable(file) && content_expose(&node->content) < 0)
		return -ENOSPC;
	if (content_move_to_host(&node->content) != 0 || seal_on_host(node, node->seals) != 0)
		return -ENOMEM;
	note_access(file);
	out->host_fd = node->content.host_fd;
	out->may_write_shared = file_is_writable(file) && !sealed;
	return 0;
}

static int add_seals(struct file *file, unsigned seals)
{
	struct tmp_node *node = node_of(file);
	if (!file_is_writable(file))
		return -EPERM;
	if (seals & ~ALL_SEALS)
		return -EINVAL;
	if (node->seals & F_SEAL_SEAL)
		return -EPERM;
	// What may be executed and can no longer stop being so must not change either.
	if ((seals & F_SEAL_EXEC) && (node->inode.attributes.mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
		seals |= F_SEAL_SHRINK | F_SEAL_GROW | WRITE_SEALS;
	fiber_mutex_lock(&node->inode.changing);
	int error = seal_on_host(node, seals);
	if (!error)
		node->seals |= seals;
	fiber_mutex_unlock(&node->inode.changing);
	return error;
}

static long control(struct file *file, struct task *task, int command, uint64_t argument)
{
	if (command == F_GET_SEALS)
		return node_of(file)->seals;
	return command == F_ADD_SEALS ? add_seals(file, (unsigned)argument) : -EINVAL;
}

static int sync_file(struct file *file, bool data_only)
{
	return 0;
}

static void release(struct file *file)
{
	struct tmp_node *node = node_of(file);
	// A mapping holds its file open, so there is none left either.
	if (--node->open_files == 0 && node->inode.attributes.links > 0) {
		content_move_to_heap(&node->content);
		tmp_show_content(node);
	}
	inode_put(&node->inode);
	mem_free(container_of(file, struct tmp_file, file));
}

static const struct file_ops file_ops = {
	.read = read_file,
	.write = write_file,
	.fcntl = control,
	.mmap = map,
	.seek = seek,
	.sync = sync_file,
	.allocate = allocate,
	.release = release,
	.positioned = true,
};

int tmp_open(struct inode *inode, int flags, struct file **out)
{
	struct tmp_file *file = mem_alloc(sizeof *file);
	if (!file)
		return -ENOMEM;
	file_init(&file->file, &file_ops, flags);
	file->node = tmp_node_of(inode_get(inode));
	file->node->open_files++;
	*out = &file->file;
	return 0;
}
