#include "sentry/fs/gofer/cache/paging.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"

// Ranges are made present in whole blocks, since a program's neighbouring segments come next.
#define BLOCK ((off_t)FS_MAX_TRANSFER)
// Changed bytes that lie closer together than this go back in one write.
#define JOINED_GAP ((size_t)4096)

static struct range first_block(struct range range, off_t size)
{
	range.end = min_i64(range.end, size);
	return (struct range){range.start, range.start + min_i64(range.end - range.start, BLOCK)};
}

// Where reading need go on, after a block of zeros that ends at `offset`.
static off_t skip_hole(struct host_file *file, off_t offset)
{
	struct fs_io io = {FS_IO_SEEK, SEEK_DATA, offset, 0};
	long error = content_call(file, &io, NULL);
	if (error && error != -ENXIO)
		return offset;
	off_t hole_end = error ? file->content->size : io.offset;
	return max_i64(offset, min_i64(hole_end, pages_skip_zeros(file->content->pages, offset)));
}

// The block that came last. It goes into the pages while the gofer reads the next.
struct arrival {
	struct wire_meanwhile meanwhile;
	struct content *content;
	char *scratch;
	struct range block;
	struct buffer bytes;
	int error;
};

static void store_arrival(struct wire_meanwhile *meanwhile)
{
	struct arrival *last = container_of(meanwhile, struct arrival, meanwhile);
	if (!last->error && !range_is_empty(last->block)) {
		last->error = pages_merge(last->content->pages, last->block, last->bytes.data, last->scratch);
		if (!last->error)
			last->error = content_count_pages(last->content);
	}
	last->block = (struct range){0};
	buffer_free(&last->bytes);
}

// Gives how many bytes came.
static long fetch_block(struct host_file *file, struct range block, struct arrival *last)
{
	struct content *content = file->content;
	struct buffer bytes = {0};
	long got = content_fetch(file, block, &last->meanwhile, &bytes);
	if (got < 0)
		return got;
	if (got && content->is_recent) {
		content->pages_end_with_use |= content->was_changed_by_us;
		content->pages_are_doubtful |= !content->was_changed_by_us;
	}
	last->bytes = bytes;
	last->block = (struct range){block.start,
				     max_i64(block.start, min_i64(block.start + got, content->pages->size))};
	return got;
}

static int fetch(struct host_file *file, struct range range, char *scratch)
{
	struct arrival last = {{store_arrival}, .content = file->content, .scratch = scratch};
	long got = 1;
	for (struct range block; got > 0 && !last.error &&
				 !range_is_empty(block = first_block(range, file->content->pages->size));) {
		got = fetch_block(file, block, &last);
		range.start += max_i64(got, 0);
		if (got == BLOCK && range.start < range.end && bytes_are_zero(last.bytes.data, (size_t)got)) {
			store_arrival(&last.meanwhile);
			range.start = skip_hole(file, range.start);
		}
	}
	store_arrival(&last.meanwhile);
	return got < 0 ? (int)got : last.error;
}

// A small file has come whole with its opening.
static int fill(struct host_file *file, struct range gap, char *scratch)
{
	const struct window *window = &file->content->window;
	struct pages *pages = file->content->pages;
	bool is_whole = window->data && window->range.start == 0 && window->range.end == pages->size;
	if (!is_whole || window->is_doubtful || gap.start != 0)
		return fetch(file, gap, scratch);
	return pages_merge(pages, first_block(gap, pages->size), window->data, scratch);
}

int paging_catch_up(struct host_file *file)
{
	struct content *content = file->content;
	if (!content->pages_are_stale)
		return 0;
	SCOPED_MEM char *scratch = mem_alloc_raw(BLOCK);
	int error = scratch ? pages_resize(content->pages, content->size) : -ENOMEM;
	content->pages_are_stale = content->pages_are_doubtful = false;
	ranges_for_each(part, &content->pages->present, WHOLE_FILE)
	{
		if (!error)
			error = fetch(file, part, scratch);
	}
	if (error)
		content->pages_are_stale = true;
	return error;
}

int paging_fill(struct host_file *file, struct range range, bool for_stores)
{
	struct pages *pages = file->content->pages;
	const struct ranges *needed = for_stores ? &pages->storable : &pages->present;
	if (range_is_empty(ranges_first_gap(needed, range)))
		return 0;
	SCOPED_MEM char *scratch = mem_alloc_raw(BLOCK);
	if (!scratch)
		return -ENOMEM;
	struct range blocks = {(off_t)align_down((uint64_t)range.start, BLOCK),
			       (off_t)min_size(align_up((uint64_t)range.end, BLOCK), INT64_MAX)};
	int error = 0;
	for (struct range gap; !error && !range_is_empty(gap = ranges_first_gap(&pages->present, blocks));) {
		error = fill(file, gap, scratch);
		if (!error)
			error = ranges_add(&pages->present, gap);
	}
	if (!error)
		error = paging_catch_up(file);
	if (!error && for_stores)
		error = pages_make_storable(pages, range, scratch, BLOCK);
	return error ? error : content_count_pages(file->content);
}

// One block of the view as it was at one moment, and of the original.
struct comparison {
	char view[BLOCK], original[BLOCK];
};

static int compare(const struct pages *pages, struct range block, struct comparison *out)
{
	int error = pages_read(pages, block, out->view);
	if (!error)
		error = pages_read_original(pages, block, out->original);
	return error ? error : memcmp(out->view, out->original, range_size(block)) != 0;
}

// The next run of changed bytes from `*start` on. Gives its end, which is `*start` if there is none.
static size_t find_change(const struct comparison *bytes, size_t size, size_t *start)
{
	const size_t stride = 64;
	size_t at = *start;
	while (size - at >= stride && memcmp(bytes->view + at, bytes->original + at, stride) == 0)
		at += stride;
	while (at < size && bytes->view[at] == bytes->original[at])
		at++;
	*start = at;
	size_t end = at;
	for (size_t step; (step = min_size(size - end, JOINED_GAP)); end += step) {
		if (memcmp(bytes->view + end, bytes->original + end, step) == 0)
			break;
	}
	while (end > at && bytes->view[end - 1] == bytes->original[end - 1])
		end--;
	return end;
}

static int write_changes(struct host_file *file, struct range block, const struct comparison *bytes)
{
	struct pages *pages = file->content->pages;
	for (size_t start = 0;;) {
		// The host may have cut the file short, and a store never makes one longer.
		size_t size = (size_t)max_i64(min_i64(block.end, pages->size) - block.start, (off_t)start);
		size_t end = find_change(bytes, size, &start);
		if (end == start)
			return 0;
		off_t offset = block.start + (off_t)start;
		struct fs_io io = {FS_IO_WRITE, 0, offset, (off_t)(end - start)};
		long put = content_call(file, &io, bytes->view + start);
		if (put <= 0)
			return put ? (int)put : -EIO;
		int error =
			pages_set_original(pages, (struct range){offset, offset + put}, bytes->view + start);
		if (error)
			return error;
		start += (size_t)put;
	}
}

static int write_part_back(struct host_file *file, struct range part, struct comparison *bytes,
			   bool *has_looked)
{
	struct pages *pages = file->content->pages;
	for (;;) {
		part.start = pages_skip_zeros(pages, part.start);
		struct range block = first_block(part, pages->size);
		if (range_is_empty(block))
			return 0;
		int result = compare(pages, block, bytes);
		// What the host has changed meanwhile must not be taken for unchanged bytes between two
		// stores.
		if (result > 0 && !*has_looked) {
			*has_looked = true;
			result = content_look(file);
			if (!result)
				result = paging_catch_up(file);
			block.end = block.start;
		} else if (result > 0) {
			result = write_changes(file, block, bytes);
		}
		if (result < 0)
			return result;
		part.start = block.end;
		fiber_yield();
	}
}

int paging_write_back(struct host_file *file, struct range range)
{
	SCOPED_MEM struct comparison *bytes = mem_alloc_raw(sizeof *bytes);
	int error = bytes ? 0 : -ENOMEM;
	bool has_looked = false;
	ranges_for_each(part, &file->content->pages->storable, range)
	{
		if (!error)
			error = write_part_back(file, part, bytes, &has_looked);
	}
	return error;
}
