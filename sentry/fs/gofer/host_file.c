#include "sentry/fs/gofer/host_file.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/host.h"
#include "sentry/fs/gofer/cache/cache.h"

#define MAX_CACHED_FILES 256
// The first fstat of a file that was opened this lately gets the attributes that it had then.
#define NEW_FILE_TIME (5 * MILLISECOND)
#define ACCESS_FLAGS (FS_OPEN_READ | FS_OPEN_WRITE)

// Holds a reference to each. The least recently used comes first.
static struct list cache;
static size_t cached_count;

uint32_t host_file_flags(int open_flags)
{
	int mode = open_flags & O_ACCMODE;
	return (mode == O_WRONLY ? 0 : FS_OPEN_READ) | (mode == O_RDONLY ? 0 : FS_OPEN_WRITE) |
	       (open_flags & O_TRUNC ? FS_OPEN_TRUNCATE : 0);
}

static void uncache(struct host_file *file)
{
	if (!list_is_linked(&file->cached))
		return;
	list_remove(&file->cached);
	cached_count--;
	host_file_put(file);
}

static void shrink_cache(size_t count)
{
	while (cached_count > count)
		uncache(list_first(&cache, struct host_file, cached));
}

static void mark_used(struct host_file *file)
{
	// The host reports a deletion only once the file is closed, and a watcher waits for that.
	const struct gofer_node *node = file->node;
	const struct gofer_grant *grant = grant_of(&node->inode);
	if (file->access != FS_OPEN_READ || !node->inode.attributes.links || node->watch_count ||
	    (grant->is_single_file && grant->writable) || !host_file_is_current(file))
		return;
	if (list_is_linked(&file->cached)) {
		list_remove(&file->cached);
	} else {
		host_file_get(file);
		cached_count++;
	}
	list_append(&cache, &file->cached);
	shrink_cache(MAX_CACHED_FILES);
}

void host_files_uncache(struct gofer_node *node)
{
	list_for_each_safe(file, &node->host_files, struct host_file, of_node)
		uncache(file);
}

static bool needs_start(const struct dentry *dentry, struct name leaf, uint32_t flags)
{
	if (flags != FS_OPEN_READ || !gofer_is_on_stream())
		return false;
	const struct dentry *known = leaf.length ? dentry_peek(dentry, leaf) : dentry;
	return !known || !known->inode || known->inode->ops != &gofer_inode_ops ||
	       !cache_has_start_of(node_of(known->inode));
}

static int request_open(const struct dentry *dentry, struct name leaf, uint32_t flags, mode_t mode,
			struct host_opening *out)
{
	SCOPED_GOFER_CALL struct gofer_call call = gofer_call_begin(FS_OPEN, grant_of(dentry->inode));
	if (leaf.length) {
		gofer_call_add_name(&call, dentry, leaf);
		buffer_add_u64(&call.wire.request, 0);
	} else {
		node_add_name(&call, dentry);
	}
	buffer_add_u32(&call.wire.request,
		       flags | (needs_start(dentry, leaf, flags) ? FS_OPEN_WITH_START : 0));
	call.is_change = flags & (FS_OPEN_WRITE | FS_OPEN_CREATE | FS_OPEN_TRUNCATE);
	buffer_add_u32(&call.wire.request, mode);
	int result = gofer_call_run_for_attributes(&call, &out->attributes);
	if (result < 0)
		return result;
	out->file->asked_at = call.asked_at;
	out->file->fd = take_fd(&call.wire.descriptor);
	out->file->object = out->attributes.object;
	out->file->handle = cursor_u64(&call.wire.reply);
	mode_t type = flags & FS_OPEN_FOLDER ? S_IFDIR : S_IFREG;
	if ((out->file->fd < 0 && !out->file->handle) || (out->attributes.mode & S_IFMT) != type)
		return -EIO;
	return out->file->fd < 0 && type == S_IFREG ? cache_attach(out->file, &call, flags & FS_OPEN_TRUNCATE)
						    : 0;
}

int host_file_open(const struct dentry *dentry, struct name leaf, uint32_t flags, mode_t mode,
		   struct host_opening *out)
{
	struct host_opening opening = {.file = mem_alloc(sizeof *opening.file)};
	if (!opening.file)
		return -ENOMEM;
	*opening.file = (struct host_file){.ref = REF_ONE, .fd = -1, .access = flags & ACCESS_FLAGS};
	int result = request_open(dentry, leaf, flags, mode, &opening);
	if (result == -EMFILE && cached_count) {
		shrink_cache(0);
		// A file that was made is there now, though its descriptor was lost.
		if (!(flags & FS_OPEN_CREATE))
			result = request_open(dentry, leaf, flags, mode, &opening);
	}
	if (result < 0) {
		host_file_put(opening.file);
		return result;
	}
	*out = opening;
	return result;
}

void host_file_attach(struct host_file *file, struct gofer_node *node)
{
	host_files_uncache(node);
	file->is_new = true;
	file->node = node;
	file->generation = node->generation;
	list_prepend(&node->host_files, &file->of_node);
	mark_used(file);
}

void host_file_keep(struct gofer_node *node, int *fd, const struct fs_attributes *host)
{
	SCOPED_HOST_FILE struct host_file *file = mem_alloc(sizeof *file);
	if (!file)
		return;
	*file = (struct host_file){
		.ref = REF_ONE, .fd = take_fd(fd), .access = FS_OPEN_READ, .object = host->object};
	host_file_attach(file, node);
}

struct host_file *host_file_share(struct gofer_node *node, uint32_t access, bool exactly)
{
	list_for_each(file, &node->host_files, struct host_file, of_node) {
		if ((exactly ? file->access : file->access & access) != access || !host_file_is_current(file))
			continue;
		host_file_get(file);
		if (exactly)
			mark_used(file);
		return file;
	}
	return NULL;
}

struct host_file *host_file_share_recent(struct gofer_node *node)
{
	// It leaves the cache when the name is seen to have another file.
	struct host_file *file = list_first(&node->host_files, struct host_file, of_node);
	if (!file || !list_is_linked(&file->cached) || clock_now() - file->asked_at >= node_lifetime(node))
		return NULL;
	mark_used(file);
	return host_file_get(file);
}

struct host_file *host_file_get(struct host_file *file)
{
	ref_get(&file->ref);
	return file;
}

void host_file_put(struct host_file *file)
{
	while (file && ref_put(&file->ref)) {
		SCOPED_MEM struct host_file *closed = file;
		if (closed->node && closed->node->unnamed_handle == closed->handle)
			closed->node->unnamed_handle = 0;
		list_remove(&closed->of_node);
		host_close(&closed->fd);
		cache_detach(closed);
		gofer_release_handle(closed->handle);
		file = closed->successor;
	}
}

void host_file_close(struct host_file *file)
{
	int fd = file && file->ref.count == 1 ? take_fd(&file->fd) : -1;
	host_file_put(file);
	if (fd < 0)
		return;
	host_call_begin();
	host_close(&fd);
	host_call_end();
}

long host_file_request(const struct host_file *file, struct fs_io *io, const void *data,
		       struct wire_meanwhile *meanwhile, struct host_answer *out)
{
	SCOPED_GOFER_CALL struct gofer_call call = gofer_call_begin(FS_IO, NULL);
	call.is_change = fs_io_is_change(io);
	call.wire.meanwhile = meanwhile;
	buffer_add_u64(&call.wire.request, file->handle);
	buffer_add(&call.wire.request, io, sizeof *io);
	buffer_add(&call.wire.request, data, fs_io_input_size(io));
	int result = gofer_call_run(&call);
	if (result < 0)
		return result;
	size_t room = fs_io_output_size(io);
	if ((size_t)result > room + fs_io_input_size(io))
		return -EIO;
	cursor_take(&call.wire.reply, room ? (size_t)result : 0);
	struct fs_io left;
	cursor_copy(&call.wire.reply, &left, sizeof left);
	gofer_call_read_state(&call, &out->state);
	if (!cursor_finished(&call.wire.reply) || left.kind != io->kind || left.offset < 0 || left.length < 0)
		return -EIO;
	*io = left;
	out->asked_at = call.asked_at;
	out->bytes = call.wire.reply_storage;
	call.wire.reply_storage = (struct buffer){0};
	return result;
}

long host_file_io(struct host_file *file, struct fs_io *io, void *data)
{
	if (file->content)
		return cache_io(file, io, data);
	if (file->fd < 0) {
		struct host_answer answer = {0};
		long result = fs_io_output_size(io) ? -EIO : host_file_request(file, io, data, NULL, &answer);
		buffer_free(&answer.bytes);
		return result;
	}
	host_call_begin();
	long result = fs_io_perform(file->fd, io, data);
	host_call_end();
	return result;
}

// A descriptor knows nothing of how the gofer shows its file.
static void keep_shown_identity(const struct gofer_node *node, struct fs_attributes *host)
{
	host->links = (uint32_t)node->inode.attributes.links;
	if (!node->object)
		return;
	host->object = node->object;
	host->device = node->host_device;
	host->inode = node->inode.attributes.number;
	host->born = (struct fs_time){0};
}

void host_file_learn(struct host_file *file, const struct fs_attributes *host, nanos asked_at)
{
	if (!host_file_is_current(file))
		return;
	struct fs_attributes shown = *host;
	if (node_is_layered(file->node))
		keep_shown_identity(file->node, &shown);
	node_update(file->node, &shown, asked_at);
}

int host_file_refresh(struct host_file *file)
{
	if (file->content)
		return cache_refresh(file);
	nanos asked_at = clock_now();
	bool was_new = file->is_new;
	file->is_new = false;
	if (was_new && asked_at - file->node->known_at < NEW_FILE_TIME && node_is_fresh(file->node))
		return 0;
	struct fs_attributes host;
	host_call_begin();
	int error = fs_attributes_of(file->fd, &host);
	host_call_end();
	if (!error)
		host_file_learn(file, &host, asked_at);
	return error;
}
