// Opening, reading and changing a cached file.
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/fs/gofer/cache/mapping.h"

// A read that goes on where the window ends fetches twice as much as that holds.
#define MIN_READ_AHEAD (16 * KIB)

// With no memory there is no window.
static void keep_window(struct content *content, off_t offset, const void *data, size_t size,
			bool reaches_end)
{
	content_drop_window(content);
	char *copy = mem_alloc_raw(max_size(size, 1));
	if (!copy)
		return;
	struct range range = {offset, offset + (off_t)size};
	// The size of a file that the host's kernel makes up has nothing to do with its bytes, nor have its
	// times.
	bool is_made_up = reaches_end && size && range.end != content->size;
	content->window = (struct window){memcpy(copy, data, size), range, reaches_end,
					  content->is_recent || is_made_up};
	content->is_recent |= is_made_up;
}

int cache_attach(struct host_file *file, struct gofer_call *call, bool was_truncated)
{
	struct cursor *reply = &call->wire.reply;
	struct fs_state state;
	gofer_call_read_state(call, &state);
	bool has_start = cursor_u8(reply), is_whole = cursor_u8(reply);
	if (reply->failed)
		return -EIO;
	file->content = content_obtain(&state.after);
	if (!file->content)
		return -ENOMEM;

	SCOPED_CONTENT_LOCK struct content *content = content_lock(file->content);
	bool is_overtaken = content->answered_at > call->asked_at;
	if (is_overtaken && was_truncated) {
		int error = content_look(file);
		if (error)
			return error;
	} else if (!is_overtaken) {
		content_take_state(content, &state, call->asked_at, false);
		if (has_start)
			keep_window(content, 0, reply->at, reply->left, is_whole);
	}
	return mappings_catch_up(content);
}

static bool window_answers(const struct window *window, off_t offset)
{
	return window->data && offset >= window->range.start &&
	       (offset < window->range.end || window->reaches_end);
}

static long read_window(const struct window *window, struct range wanted, char *data)
{
	off_t size = min_i64(wanted.end, window->range.end) - wanted.start;
	if (size <= 0)
		return 0;
	memcpy(data, window->data + (wanted.start - window->range.start), (size_t)size);
	return size;
}

static long read_ahead(struct host_file *file, struct range wanted, char *data)
{
	struct content *content = file->content;
	struct range last = content->window.range;
	size_t size = max_size(range_size(wanted), MIN_READ_AHEAD);
	if (wanted.start == last.end)
		size = min_size(max_size(size, 2 * range_size(last)), FS_MAX_TRANSFER);
	size = min_size(size, (size_t)(INT64_MAX - wanted.start));
	SCOPED_BUFFER struct buffer bytes = {0};
	long got =
		content_fetch(file, (struct range){wanted.start, wanted.start + (off_t)size}, NULL, &bytes);
	if (got < 0)
		return got;
	// The middle of a long file, read in large pieces, is not worth a copy.
	if (got < (long)size || size > range_size(wanted))
		keep_window(content, wanted.start, buffer_text(&bytes), (size_t)got, got < (long)size);
	got = min_i64(got, wanted.end - wanted.start);
	memcpy(data, buffer_text(&bytes), (size_t)got);
	return got;
}

// The first part of `wanted` that the pages hold. Stores can lie only there.
static struct range in_pages(const struct content *content, struct range wanted)
{
	return content->pages ? ranges_first(&content->pages->present, wanted)
			      : (struct range){wanted.end, wanted.end};
}

static long read_some(struct host_file *file, struct range wanted, char *data)
{
	struct content *content = file->content;
	bool is_kept = in_pages(content, wanted).start == wanted.start ||
		       (window_answers(&content->window, wanted.start) && !content->window.is_doubtful);
	bool is_believed = content_is_believed(file);
	int error = is_kept && !is_believed ? content_look(file) : 0;
	if (!error)
		error = mappings_catch_up(content);
	if (error)
		return error;

	struct range part = in_pages(content, wanted);
	if (part.start == wanted.start) {
		part.end = min_i64(part.end, content->pages->size);
		if (range_is_empty(part))
			return 0;
		error = pages_read(content->pages, part, data);
		return error ? error : part.end - part.start;
	}
	wanted.end = part.start;
	if ((is_kept || is_believed) && window_answers(&content->window, wanted.start))
		return read_window(&content->window, wanted, data);
	return read_ahead(file, wanted, data);
}

static long read_cached(struct host_file *file, const struct fs_io *io, char *data)
{
	struct range wanted = {io->offset, io->offset + min_i64(io->length, INT64_MAX - io->offset)};
	long total = 0;
	while (!range_is_empty(wanted)) {
		long got = read_some(file, wanted, data + total);
		if (got <= 0)
			return total ? total : got;
		total += got;
		wanted.start += got;
	}
	return total;
}

static long write_through(struct host_file *file, struct fs_io *io, const char *data)
{
	struct content *content = file->content;
	long put = content_call(file, io, data);
	if (put <= 0 || !content->pages)
		return put;
	off_t start = io->kind == FS_IO_APPEND ? io->offset - put : io->offset;
	struct range written = {start, start + min_i64(put, content->pages->size - start)};
	if (start < 0 || pages_overwrite(content->pages, written, data) < 0)
		content->pages_are_stale = true;
	return put;
}

// For a call that looks at the host's holes, or moves or clears its bytes.
static long call_after_write_back(struct host_file *file, struct fs_io *io)
{
	struct content *content = file->content;
	long result = mappings_write_back(content, WHOLE_FILE);
	if (!result)
		result = content_call(file, io, NULL);
	if (!result && content->pages && fs_io_is_change(io))
		content->pages_are_stale = true;
	return result;
}

static long perform(struct host_file *file, struct fs_io *io, void *data)
{
	if (io->kind == FS_IO_READ)
		return read_cached(file, io, data);
	if (io->kind == FS_IO_WRITE || io->kind == FS_IO_APPEND)
		return write_through(file, io, data);
	if (io->kind == FS_IO_SEEK || (io->kind == FS_IO_ALLOCATE && (io->mode & ~FALLOC_FL_KEEP_SIZE)))
		return call_after_write_back(file, io);
	return content_call(file, io, NULL);
}

long cache_io(struct host_file *file, struct fs_io *io, void *data)
{
	if (io->offset < 0 || io->length < 0)
		return -EINVAL;
	if (io->kind == FS_IO_SYNC)
		return mappings_sync(file, WHOLE_FILE, io->mode);
	SCOPED_CONTENT_LOCK struct content *content = content_lock(file->content);
	long result = perform(file, io, data);
	// The call itself has been made, whatever becomes of the mappings, which stay stale.
	if (mappings_catch_up(content) < 0)
		node_outdate(file->node);
	return result;
}

static int look_and_catch_up(struct host_file *file)
{
	SCOPED_CONTENT_LOCK struct content *content = content_lock(file->content);
	int error = content_look(file);
	return error ? error : mappings_catch_up(content);
}

int cache_refresh(struct host_file *file)
{
	bool is_current =
		node_is_fresh(file->node) && (!content_is_mapped(file->content) || content_is_believed(file));
	return is_current ? 0 : look_and_catch_up(file);
}

void cache_note_truncation(struct gofer_node *node)
{
	SCOPED_HOST_FILE struct host_file *file = host_file_share(node, 0, false);
	if (file && file->content && look_and_catch_up(file) < 0)
		node_outdate(node);
}
