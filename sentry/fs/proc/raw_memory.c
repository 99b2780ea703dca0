// mem and pagemap, in which a position stands for an address.
#include <errno.h>

#include "base/alloc.h"
#include "sentry/fs/proc/subject.h"
#include "sentry/fs/proc/tables.h"
#include "sentry/fs/synthetic/text_file.h"
#include "sentry/mm/mm.h"
#include "sentry/task/trace.h"

#define CHUNK (16 * KIB)
#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGES_AT_ONCE (CHUNK / sizeof(uint64_t))

struct raw_file {
	struct file file;
	struct query query;
};

// Moves a little at `position`, in the memory of `subject`, and gives the count.
typedef long raw_step(struct task *subject, struct io *io, uint64_t position);

// A step may sleep, so the subject is found again for each.
static long transfer(struct file *file, struct io *io, off_t *position, raw_step *step)
{
	struct query query = container_of(file, struct raw_file, file)->query;
	query.task = io->task;
	long total = 0;
	while (io_left(io) && !(total && task_is_killed(io->task))) {
		struct task *found;
		long moved = subject_inspect(&query, &found);
		if (!moved && found->mm) {
			SCOPED_TASK struct task *subject = task_get(found);
			moved = step(subject, io, *position);
		}
		if (moved <= 0)
			return total || moved == -ENOENT ? total : moved;
		total += moved;
		*position += moved;
		if (io_left(io))
			fiber_yield();
	}
	return total;
}

static long read_bytes(struct task *subject, struct io *io, uint64_t address)
{
	char bytes[CHUNK];
	size_t size = mm_read(subject->mm, uaddr_of(address), bytes, min_size(io_left(io), sizeof(bytes)));
	return size ? io_put(io, bytes, size) : -EIO;
}

static long write_bytes(struct task *subject, struct io *io, uint64_t address)
{
	char bytes[GUEST_PAGE_SIZE];
	long size = io_get(io, bytes, sizeof(bytes) - address % sizeof(bytes));
	if (size < 0)
		return size;
	size_t written = trace_write_memory(subject, uaddr_of(address), bytes, size);
	io_rewind(io, size - written);
	return written ? (long)written : -EIO;
}

// As in smaps, only the reader's own pages are known to be present. Frame numbers are always hidden.
static long read_pages(struct task *subject, struct io *io, uint64_t position)
{
	uint64_t entries[PAGES_AT_ONCE];
	uint8_t resident[PAGES_AT_ONCE] = {0};
	if (position % sizeof(*entries) || io_left(io) % sizeof(*entries))
		return -EINVAL;
	if (position / sizeof(*entries) >= GUEST_ADDRESS_END / GUEST_PAGE_SIZE)
		return 0;

	uint64_t address = position / sizeof(*entries) * GUEST_PAGE_SIZE, end = GUEST_ADDRESS_END;
	struct mm_region region;
	bool mapped = false;
	if (mm_next_region(subject->mm, address, &region)) {
		mapped = region.start <= address;
		end = mapped ? region.end : region.start;
	}
	size_t count = min_size(min_size(PAGES_AT_ONCE, io_left(io) / sizeof(*entries)),
				(end - address) / GUEST_PAGE_SIZE);
	if (mapped && subject->mm == io->task->mm &&
	    context_resident_pages(io->task->context, address, count, resident))
		return -EIO;
	for (size_t i = 0; i < count; i++)
		entries[i] = resident[i] & 1 ? PAGE_PRESENT : 0;
	return io_put(io, entries, count * sizeof(*entries));
}

static long memory_read(struct file *file, struct io *io, off_t *position)
{
	return transfer(file, io, position, read_bytes);
}

static long memory_write(struct file *file, struct io *io, off_t *position)
{
	return transfer(file, io, position, write_bytes);
}

static long page_map_read(struct file *file, struct io *io, off_t *position)
{
	return transfer(file, io, position, read_pages);
}

static void release(struct file *file)
{
	mem_free(container_of(file, struct raw_file, file));
}

static int open_raw(const struct query *query, const struct file_ops *ops, int flags, struct file **out)
{
	struct task *task;
	int error = subject_inspect(query, &task);
	if (error)
		return error;
	struct raw_file *opened = mem_alloc(sizeof(*opened));
	if (!opened)
		return -ENOMEM;
	file_init(&opened->file, ops, flags);
	opened->query = *query;
	*out = &opened->file;
	return 0;
}

int proc_open_memory(const struct query *query, int flags, struct file **out)
{
	static const struct file_ops ops = {
		.read = memory_read,
		.write = memory_write,
		.seek = seek_without_end,
		.release = release,
		.positioned = true,
	};
	return open_raw(query, &ops, flags, out);
}

int proc_open_page_map(const struct query *query, int flags, struct file **out)
{
	static const struct file_ops ops = {
		.read = page_map_read,
		.seek = seek_without_end,
		.release = release,
		.positioned = true,
	};
	return open_raw(query, &ops, flags, out);
}
