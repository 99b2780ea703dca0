#include "sentry/fs/tmp/content.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "platform/x86_64.h"
#include "sentry/account/quota.h"
#include "sentry/fs/tmp/tmpfs.h"

#define MAX_ON_HEAP (256 * KIB)
#define CHUNK_SIZE (128 * KIB)

static uint64_t capacity = 4 * GIB, used;
// One is enough, since nothing sleeps while it is in use.
static char chunk[CHUNK_SIZE];

void tmpfs_set_capacity(uint64_t bytes)
{
	capacity = bytes;
}

uint64_t tmpfs_bytes_used(void)
{
	return used;
}

uint64_t content_capacity(void)
{
	return capacity;
}

uint64_t content_budget_room(const struct content_budget *budget)
{
	return budget->size - min_size(budget->used, budget->size);
}

static uint64_t bytes_free(const struct content *content)
{
	uint64_t room = min_size(capacity - min_size(used, capacity), content_budget_room(content->budget));
	bool is_limited = content->is_disk && !content->counts_holes;
	return align_down(is_limited ? min_size(room, quota_disk_room()) : room, GUEST_PAGE_SIZE);
}

static uint64_t extent_of(const struct content *content)
{
	return align_up(max_i64(content->size, content->reserved_end), GUEST_PAGE_SIZE);
}

// How long the file may be while its holes count.
static uint64_t furthest_end(const struct content *content)
{
	return content->charged_to_disk + align_down(quota_disk_room(), GUEST_PAGE_SIZE);
}

static bool may_reach(const struct content *content, uint64_t end)
{
	return !content->counts_holes || end <= furthest_end(content);
}

static int refuse_growth(const struct content *content)
{
	bool is_at_limit = content->is_disk && used + quota_disk_room() <= capacity &&
			   quota_disk_room() <= content_budget_room(content->budget);
	return is_at_limit ? quota_disk_refuse() : -ENOSPC;
}

static bool is_on_host(const struct content *content)
{
	return content->host_fd >= 0;
}

void content_recount(struct content *content)
{
	uint64_t held = align_up(content->stored, GUEST_PAGE_SIZE);
	struct stat status;
	if (is_on_host(content))
		held = fstat(content->host_fd, &status) == 0 ? (uint64_t)status.st_blocks * S_BLKSIZE
							     : content->charged;
	used += held - content->charged;
	content->budget->used += held - content->charged;
	content->charged = held;
	uint64_t on_disk = content->counts_holes ? extent_of(content) : content->is_disk ? held : 0;
	quota_disk_change(DISK_SCRATCH, (int64_t)(on_disk - content->charged_to_disk));
	content->charged_to_disk = on_disk;
}

// Under the default limit, programs may map files that are far larger than they will ever fill.
int content_expose(struct content *content)
{
	if (!content->is_disk || !quota_is_chosen(LIMIT_DISK))
		return 0;
	if (extent_of(content) > furthest_end(content))
		return quota_disk_refuse();
	content->counts_holes = true;
	content_recount(content);
	return 0;
}

static void drop_bytes(struct content *content)
{
	mem_free(TAKE(content->bytes));
	content->stored = content->room = 0;
}

void content_free(struct content *content)
{
	content->counts_holes = false;
	host_close(&content->host_fd);
	drop_bytes(content);
	content_recount(content);
}

int content_move_to_host(struct content *content)
{
	if (is_on_host(content))
		return 0;
	SCOPED_FD int fd = memfd_create("scratch", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0 || ftruncate(fd, content->size) != 0 ||
	    host_write_all(fd, content->bytes, content->stored) != 0)
		return -ENOSPC;
	content->host_fd = take_fd(&fd);
	drop_bytes(content);
	return 0;
}

void content_move_to_heap(struct content *content)
{
	size_t size = content->size;
	content->counts_holes = false;
	content_recount(content);
	if (!is_on_host(content) || size > MAX_ON_HEAP)
		return;
	// Its holes would be filled in, and what was reserved past its end would be lost.
	uint64_t needed = align_up(size, GUEST_PAGE_SIZE);
	if (needed < content->charged || needed - content->charged > bytes_free(content))
		return;
	SCOPED_MEM char *bytes = mem_alloc_raw(size);
	if (!bytes || pread(content->host_fd, bytes, size, 0) != (ssize_t)size)
		return;
	host_close(&content->host_fd);
	content->bytes = TAKE(bytes);
	content->stored = content->room = size;
	content_recount(content);
}

long content_read(struct content *content, struct io *io, off_t offset)
{
	if (offset >= content->size || io_left(io) == 0)
		return 0;
	size_t size = min_size(io_left(io), content->size - offset);
	if ((size_t)offset < content->stored)
		return io_put(io, content->bytes + offset, min_size(size, content->stored - offset));
	size = min_size(size, CHUNK_SIZE);
	if (!is_on_host(content))
		return io_put(io, memset(chunk, 0, size), size);
	long got = host_result(pread(content->host_fd, chunk, size, offset));
	return got > 0 ? io_put(io, chunk, got) : got;
}

// How many bytes from `offset` on can be written without passing the capacity.
static uint64_t writable_from(const struct content *content, off_t offset)
{
	// Where a file on the host has holes, we do not know which of its pages are already paid for.
	bool is_dense = !is_on_host(content) || content->charged >= (uint64_t)content->size;
	if (is_dense && (uint64_t)offset < content->charged)
		return content->charged - offset + bytes_free(content);
	return bytes_free(content) ? bytes_free(content) - offset % GUEST_PAGE_SIZE : 0;
}

// A write that skips a whole page goes to the host, which keeps the hole.
static bool fits_on_heap(const struct content *content, off_t offset, size_t size)
{
	return !is_on_host(content) && (uint64_t)offset + size <= MAX_ON_HEAP &&
	       align_down(offset, GUEST_PAGE_SIZE) <= align_up(content->stored, GUEST_PAGE_SIZE);
}

static int make_room(struct content *content, size_t size)
{
	if (size <= content->room)
		return 0;
	size_t room = min_size(max_size(size, content->room * 2), MAX_ON_HEAP);
	char *bytes = mem_resize(content->bytes, room);
	if (!bytes)
		return -ENOSPC;
	content->bytes = bytes;
	content->room = room;
	return 0;
}

static long write_to_heap(struct content *content, struct io *io, size_t offset, size_t size)
{
	long result = make_room(content, offset + size);
	if (result == 0)
		result = io_get(io, content->bytes + offset, size);
	if (result <= 0)
		return result;
	if (offset > content->stored)
		memset(content->bytes + content->stored, 0, offset - content->stored);
	content->stored = max_size(content->stored, offset + result);
	return result;
}

static long write_to_host(struct content *content, struct io *io, off_t offset, size_t size)
{
	long got = content_move_to_host(content);
	if (got == 0)
		got = io_get(io, chunk, min_size(size, CHUNK_SIZE));
	if (got <= 0)
		return got;
	long written = host_result(pwrite(content->host_fd, chunk, got, offset));
	io_rewind(io, got - max_i64(written, 0));
	return written;
}

long content_write(struct content *content, struct io *io, off_t offset)
{
	size_t size = min_size(io_left(io), writable_from(content, offset));
	if (size == 0)
		return refuse_growth(content);
	if (!may_reach(content, (uint64_t)offset + 1))
		return quota_disk_refuse();
	if (content->counts_holes)
		size = min_size(size, furthest_end(content) - offset);
	long written = fits_on_heap(content, offset, size) ? write_to_heap(content, io, offset, size)
							   : write_to_host(content, io, offset, size);
	if (written > 0) {
		content->size = max_i64(content->size, offset + written);
		content_recount(content);
	}
	return written;
}

int content_resize(struct content *content, off_t size)
{
	if (!may_reach(content, size))
		return quota_disk_refuse();
	if (is_on_host(content) && ftruncate(content->host_fd, size) != 0)
		return host_error();
	if (size <= content->size)
		content->reserved_end = 0;
	content->size = size;
	content->stored = min_size(content->stored, size);
	// What is no longer charged must no longer be held.
	char *bytes =
		content->room / 2 > content->stored ? mem_resize(content->bytes, content->stored) : NULL;
	if (bytes) {
		content->bytes = bytes;
		content->room = content->stored;
	}
	content_recount(content);
	return 0;
}

static int allocate_on_host(struct content *content, int mode, off_t offset, off_t length)
{
	int error = content_move_to_host(content);
	if (error)
		return error;
	error = (int)host_result(fallocate(content->host_fd, mode | FALLOC_FL_KEEP_SIZE, offset, length));
	content_recount(content);
	return error;
}

int content_reserve(struct content *content, off_t offset, off_t length)
{
	if ((uint64_t)length > writable_from(content, offset))
		return refuse_growth(content);
	if (!may_reach(content, offset + length))
		return quota_disk_refuse();
	content->reserved_end = max_i64(content->reserved_end, offset + length);
	return allocate_on_host(content, 0, offset, length);
}

int content_punch(struct content *content, off_t offset, off_t length)
{
	return allocate_on_host(content, FALLOC_FL_PUNCH_HOLE, offset, length);
}

off_t content_seek(const struct content *content, off_t offset, int whence)
{
	if (offset < 0 || offset >= content->size)
		return -ENXIO;
	if (is_on_host(content))
		return host_result(lseek(content->host_fd, offset, whence));
	off_t hole = min_i64((off_t)align_up(content->stored, GUEST_PAGE_SIZE), content->size);
	if (whence == SEEK_HOLE)
		return max_i64(hole, offset);
	return offset < hole ? offset : -ENXIO;
}
