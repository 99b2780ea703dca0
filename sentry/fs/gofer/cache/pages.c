#include "sentry/fs/gofer/cache/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/fs/io.h"

// Charged for a descriptor, so that a bound on memory is one on descriptors too.
#define DESCRIPTOR_COST (256 * KIB)

struct pages *pages_create(void)
{
	SCOPED_FD int view = memfd_create("file", MFD_CLOEXEC);
	struct pages *pages = view < 0 ? NULL : mem_alloc(sizeof *pages);
	if (pages)
		*pages = (struct pages){.view = take_fd(&view), .original = -1};
	return pages;
}

void pages_free(struct pages *pages)
{
	if (!pages)
		return;
	pages_end_stores(pages);
	host_close(&pages->view);
	ranges_free(&pages->present);
	mem_free(pages);
}

static size_t cost_of(int fd)
{
	struct fs_attributes file;
	return fd < 0 || fs_attributes_of(fd, &file) < 0 ? 0
							 : max_size(file.blocks * S_BLKSIZE, DESCRIPTOR_COST);
}

size_t pages_cost(const struct pages *pages)
{
	return cost_of(pages->view) + cost_of(pages->original);
}

int pages_resize(struct pages *pages, off_t size)
{
	if (size == pages->size)
		return 0;
	if (ftruncate(pages->view, size) < 0 ||
	    (pages->original >= 0 && ftruncate(pages->original, size) < 0))
		return -ENOMEM;
	pages->size = size;
	return 0;
}

bool bytes_are_zero(const char *data, size_t size)
{
	return !size || (!data[0] && memcmp(data, data + 1, size - 1) == 0);
}

static int get(int fd, struct range range, void *data)
{
	return pread(fd, data, range_size(range), range.start) == (ssize_t)range_size(range) ? 0 : -ENOMEM;
}

// Zeros take no memory.
static int put(int fd, struct range range, const char *data)
{
	size_t size = range_size(range);
	if (size && bytes_are_zero(data, size))
		return fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, range.start, (off_t)size)
			       ? -ENOMEM
			       : 0;
	return pwrite(fd, data, size, range.start) == (ssize_t)size ? 0 : -ENOMEM;
}

int pages_read(const struct pages *pages, struct range range, void *data)
{
	return get(pages->view, range, data);
}

int pages_read_original(const struct pages *pages, struct range range, void *data)
{
	return get(pages->original, range, data);
}

int pages_set_original(struct pages *pages, struct range range, const void *data)
{
	return put(pages->original, range, data);
}

// The workload may be storing to any other byte at this moment.
static int merge_storable(struct pages *pages, struct range range, const char *data, char *original)
{
	size_t size = range_size(range);
	int error = get(pages->original, range, original);
	if (error || memcmp(data, original, size) == 0)
		return error;
	for (size_t start = 0, end; start < size && !error; start = end + 1) {
		for (end = start; end < size && data[end] != original[end];)
			end++;
		if (end > start)
			error = put(pages->view,
				    (struct range){range.start + (off_t)start, range.start + (off_t)end},
				    data + start);
	}
	return error ? error : put(pages->original, range, data);
}

int pages_merge(struct pages *pages, struct range range, const char *data, char *scratch)
{
	int error = 0;
	while (!range_is_empty(range) && !error) {
		struct range part = ranges_first(&pages->storable, range);
		if (part.start == range.start) {
			error = merge_storable(pages, part, data, scratch);
		} else {
			part = (struct range){range.start, part.start};
			error = put(pages->view, part, data);
		}
		data += range_size(part);
		range.start = part.end;
	}
	return error;
}

static int put_within(int fd, const struct ranges *set, struct range range, const char *data)
{
	ranges_for_each(part, set, range)
	{
		if (put(fd, part, data + (part.start - range.start)) < 0)
			return -ENOMEM;
	}
	return 0;
}

int pages_overwrite(struct pages *pages, struct range range, const char *data)
{
	int error = put_within(pages->view, &pages->present, range, data);
	return error ? error : put_within(pages->original, &pages->storable, range, data);
}

static off_t next_data(int fd, off_t offset, off_t size)
{
	off_t found = fd < 0 ? -ENXIO : host_result(lseek(fd, offset, SEEK_DATA));
	return found >= 0 ? found : found == -ENXIO ? max_i64(size, offset) : offset;
}

off_t pages_skip_zeros(const struct pages *pages, off_t offset)
{
	return min_i64(next_data(pages->view, offset, pages->size),
		       next_data(pages->original, offset, pages->size));
}

static int copy_to_original(struct pages *pages, struct range range, char *scratch, size_t block)
{
	off_t end = min_i64(range.end, pages->size);
	int error = 0;
	for (off_t at = range.start; !error && (at = pages_skip_zeros(pages, at)) < end;) {
		struct range part = {at, at + min_i64(end - at, (off_t)block)};
		error = get(pages->view, part, scratch);
		if (!error)
			error = put(pages->original, part, scratch);
		at = part.end;
	}
	return error;
}

int pages_make_storable(struct pages *pages, struct range range, char *scratch, size_t block)
{
	if (pages->original < 0) {
		SCOPED_FD int original = memfd_create("original", MFD_CLOEXEC);
		if (original < 0 || ftruncate(original, pages->size) < 0)
			return -ENOMEM;
		pages->original = take_fd(&original);
	}
	int error = 0;
	for (struct range gap; !error && !range_is_empty(gap = ranges_first_gap(&pages->storable, range));) {
		error = copy_to_original(pages, gap, scratch, block);
		if (!error)
			error = ranges_add(&pages->storable, gap);
	}
	return error;
}

void pages_end_stores(struct pages *pages)
{
	host_close(&pages->original);
	ranges_free(&pages->storable);
}
