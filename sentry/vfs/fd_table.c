#include "sentry/vfs/fd_table.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/account/quota.h"
#include "sentry/task/task.h"
#include "sentry/vfs/dnotify.h"
#include "sentry/vfs/lock.h"

#define BLOCK_SIZE 64

// Descriptors lie in blocks with a bit for each, so that a search looks at 64 in one step.
struct fd_block {
	uint64_t open, close_on_exec;
	struct file *files[BLOCK_SIZE];
};

struct fd_table {
	struct ref ref;
	struct fd_block *blocks;
	int capacity;
	int full_below; // every descriptor below this is open
};

// Those that at least one descriptor names, in the whole sandbox.
static size_t open_files;

static struct file *hold(struct file *file)
{
	open_files += file->descriptors++ == 0;
	return file_get(file);
}

static struct fd_block *block_of(const struct fd_table *table, int fd)
{
	return &table->blocks[fd / BLOCK_SIZE];
}

static uint64_t bit_of(int fd)
{
	return UINT64_C(1) << fd % BLOCK_SIZE;
}

// The lowest descriptor from `fd` on that is open, or that is free; at least the capacity if it finds none.
static int search(const struct fd_table *table, int fd, bool open)
{
	for (; fd < table->capacity; fd += BLOCK_SIZE - fd % BLOCK_SIZE) {
		uint64_t bits = block_of(table, fd)->open;
		bits = (open ? bits : ~bits) >> fd % BLOCK_SIZE;
		if (bits)
			return fd + __builtin_ctzll(bits);
	}
	return fd;
}

static int make_room(struct fd_table *table, int fd)
{
	if (fd < table->capacity)
		return 0;
	size_t old_count = table->capacity / BLOCK_SIZE, count = max_size(old_count, 1);
	while (count * BLOCK_SIZE <= (size_t)fd)
		count *= 2;
	struct fd_block *blocks = mem_resize(table->blocks, count * sizeof *blocks);
	if (!blocks)
		return -ENOMEM;
	memset(blocks + old_count, 0, (count - old_count) * sizeof *blocks);
	table->blocks = blocks;
	table->capacity = (int)count * BLOCK_SIZE;
	return 0;
}

struct fd_table *fd_table_new(void)
{
	struct fd_table *table = mem_alloc(sizeof *table);
	if (table)
		table->ref = REF_ONE;
	return table;
}

struct fd_table *fd_table_copy(const struct fd_table *table)
{
	size_t count = table->capacity / BLOCK_SIZE;
	while (count > 0 && !table->blocks[count - 1].open)
		count--;
	SCOPED_MEM struct fd_table *copy = fd_table_new();
	if (!copy || !(copy->blocks = mem_copy(table->blocks, count * sizeof *table->blocks)))
		return NULL;
	copy->capacity = (int)count * BLOCK_SIZE;
	for (int fd = fd_table_next(copy, 0); fd >= 0; fd = fd_table_next(copy, fd + 1))
		hold(fd_table_peek(copy, fd));
	return TAKE(copy);
}

struct fd_table *fd_table_get(struct fd_table *table)
{
	ref_get(&table->ref);
	return table;
}

// What closing any descriptor does, besides dropping its reference.
static void let_go(struct fd_table *table, struct file *file)
{
	open_files -= --file->descriptors == 0;
	if (!(file->flags & O_PATH)) {
		dnotify_cancel(file, table);
		locks_release_owner(file, table);
	}
	file_put(file);
}

static struct file *vacate(struct fd_table *table, int fd)
{
	struct file *file = fd_table_peek(table, fd);
	if (!file)
		return NULL;
	block_of(table, fd)->files[fd % BLOCK_SIZE] = NULL;
	block_of(table, fd)->open &= ~bit_of(fd);
	if (fd < table->full_below)
		table->full_below = fd;
	return file;
}

static int close_in(struct fd_table *table, int fd)
{
	struct file *file = vacate(table, fd);
	if (!file)
		return -EBADF;
	let_go(table, file);
	return 0;
}

struct file *fd_table_take(struct fd_table *table, int fd)
{
	struct file *file = vacate(table, fd);
	if (file)
		open_files -= --file->descriptors == 0;
	return file;
}

bool fd_table_is_shared(const struct fd_table *table)
{
	return table->ref.count > 1;
}

void fd_table_put(struct fd_table *table)
{
	if (!table || !ref_put(&table->ref))
		return;
	for (int fd = fd_table_next(table, 0); fd >= 0; fd = fd_table_next(table, fd + 1))
		close_in(table, fd);
	mem_free(table->blocks);
	mem_free(table);
}

int fd_table_unshare(struct task *task)
{
	struct fd_table *shared = task->files;
	if (shared->ref.count == 1)
		return 0;
	struct fd_table *own = fd_table_copy(shared);
	if (!own)
		return -ENOMEM;
	task->files = own;
	fd_table_put(shared);
	return 0;
}

void fd_table_close_on_exec(struct fd_table *table)
{
	for (int fd = fd_table_next(table, 0); fd >= 0; fd = fd_table_next(table, fd + 1))
		if (fd_table_closes_on_exec(table, fd))
			close_in(table, fd);
}

struct file *fd_table_peek(const struct fd_table *table, int fd)
{
	return table && fd >= 0 && fd < table->capacity ? block_of(table, fd)->files[fd % BLOCK_SIZE] : NULL;
}

int fd_table_next(const struct fd_table *table, int fd)
{
	fd = search(table, fd, true);
	return fd < table->capacity ? fd : -1;
}

uint64_t fd_table_first_open(const struct fd_table *table)
{
	return table->capacity ? table->blocks[0].open : 0;
}

int fd_table_capacity(const struct fd_table *table)
{
	return table->capacity;
}

bool fd_table_closes_on_exec(const struct fd_table *table, int fd)
{
	return block_of(table, fd)->close_on_exec & bit_of(fd);
}

void fd_table_set_close_on_exec(struct fd_table *table, int fd, bool close_on_exec)
{
	uint64_t *bits = &block_of(table, fd)->close_on_exec;
	*bits = close_on_exec ? *bits | bit_of(fd) : *bits & ~bit_of(fd);
}

int fd_table_set(struct fd_table *table, int fd, struct file *file, bool close_on_exec)
{
	ASSERT(file->path.dentry);
	int error = fd >= 0 && fd < FD_MAX ? make_room(table, fd) : -EBADF;
	if (error)
		return error;
	struct file *replaced = fd_table_peek(table, fd);
	block_of(table, fd)->files[fd % BLOCK_SIZE] = hold(file);
	block_of(table, fd)->open |= bit_of(fd);
	fd_table_set_close_on_exec(table, fd, close_on_exec);
	if (replaced)
		let_go(table, replaced);
	return 0;
}

struct file *fd_get_any(struct task *task, int fd)
{
	struct file *file = fd_table_peek(task->files, fd);
	return file ? file_get(file) : NULL;
}

struct file *fd_get(struct task *task, int fd)
{
	struct file *file = fd_table_peek(task->files, fd);
	return file && !(file->flags & O_PATH) ? file_get(file) : NULL;
}

int fd_limit(const struct task *task)
{
	return (int)min_size(task_limit(task, RLIMIT_NOFILE), FD_MAX);
}

int fd_limit_for_copies(const struct task *task)
{
	uint64_t quota = quota_limit(LIMIT_OPEN_FILES);
	return open_files < quota ? (int)min_size(quota, (size_t)fd_limit(task)) : 0;
}

int fd_find_free(struct task *task, int lowest)
{
	struct fd_table *table = task->files;
	int fd = table->full_below = search(table, table->full_below, false);
	if (fd < lowest)
		fd = search(table, lowest, false);
	if (max_size(open_files, (size_t)fd) >= quota_limit(LIMIT_OPEN_FILES)) {
		quota_report(LIMIT_OPEN_FILES);
		return -EMFILE;
	}
	return fd < fd_limit(task) ? fd : -EMFILE;
}

int fd_install_from(struct task *task, int lowest, struct file *file, bool close_on_exec)
{
	int fd = fd_find_free(task, lowest);
	int error = fd < 0 ? fd : fd_table_set(task->files, fd, file, close_on_exec);
	return error ? error : fd;
}

int fd_install(struct task *task, struct file *file, bool close_on_exec)
{
	return fd_install_from(task, 0, file, close_on_exec);
}

int fd_close(struct task *task, int fd)
{
	return close_in(task->files, fd);
}
