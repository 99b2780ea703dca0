#include "sentry/mm/user.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "sentry/mm/backing.h"
#include "sentry/mm/copy.h"
#include "sentry/mm/map.h"
#include "sentry/task/task.h"
#include "sentry/vfs/file.h"

// Most strings are short, and a copy costs by the page.
#define STRING_FIRST_READ 256

static size_t bytes_within(uint64_t start, uint64_t end, struct uaddr address, size_t size)
{
	return address.value >= start && address.value < end ? min_size(size, end - address.value) : 0;
}

// Every copy passes through one of these two, which keep it away from the stub's pages.
static size_t writable_prefix(struct uaddr address, size_t size)
{
	return bytes_within(platform_layout()->start, platform_layout()->end, address, size);
}

static size_t readable_prefix(struct uaddr address, size_t size)
{
	const struct platform_layout *layout = platform_layout();
	size_t prefix = writable_prefix(address, size);
	return prefix ? prefix : bytes_within(layout->vdso, layout->vdso + layout->vdso_size, address, size);
}

size_t mm_read(struct mm *mm, struct uaddr from, void *data, size_t size)
{
	size = readable_prefix(from, size);
	return size ? space_read(mm->space, from.value, data, size) : 0;
}

size_t mm_write(struct mm *mm, struct uaddr to, const void *data, size_t size)
{
	size = writable_prefix(to, size);
	return size ? space_write(mm->space, to.value, data, size) : 0;
}

size_t copy_prefix_from_user(struct task *task, void *data, struct uaddr from, size_t size)
{
	size = readable_prefix(from, size);
	return size && task->context ? context_read(task->context, from.value, data, size) : 0;
}

// The program's own data. Its file cannot be cut short from inside while it runs.
static bool is_program_data(const struct mm *mm, const struct mapping *mapping, uint64_t end)
{
	const struct backing *backing = mapping->backing;
	return !(mapping->flags & AREA_SHARED) && !backing->pager && backing->file &&
	       backing->file == mm->image.executable &&
	       mapping_offset_at(mapping, end) <=
		       page_up((uint64_t)file_inode(backing->file)->attributes.size);
}

// Whether the write is sure to succeed, and no other process can be waiting to see it.
static bool may_write_later(struct mm *mm, struct uaddr to, size_t size)
{
	const struct area *area = mm->lock.owner ? NULL : area_at(mm, to.value);
	return area && (area->is.protection & PROT_WRITE) && size <= area->is.end - to.value &&
	       (!area->is.backing || is_program_data(mm, &area->is, to.value + size));
}

size_t copy_prefix_to_user(struct task *task, struct uaddr to, const void *data, size_t size)
{
	if (!task->mm || size == 0)
		return 0;
	if (may_write_later(task->mm, to, size))
		return context_write_later(task->context, to.value, data, size);
	return mm_write(task->mm, to, data, size);
}

int copy_from_user(struct task *task, void *data, struct uaddr from, size_t size)
{
	return copy_prefix_from_user(task, data, from, size) == size ? 0 : -EFAULT;
}

int copy_to_user(struct task *task, struct uaddr to, const void *data, size_t size)
{
	return copy_prefix_to_user(task, to, data, size) == size ? 0 : -EFAULT;
}

long copy_string_from_user(struct task *task, char *text, struct uaddr from, size_t capacity)
{
	// The string may have come along with the syscall.
	size_t length =
		task->context ? context_peek(task->context, from.value, text, readable_prefix(from, capacity))
			      : 0;
	if (memchr(text, '\0', length))
		return (long)strlen(text);

	while (length < capacity) {
		struct uaddr next = uaddr_add(from, length);
		size_t wanted = min_size(capacity - length, GUEST_PAGE_SIZE - next.value % GUEST_PAGE_SIZE);
		if (length == 0)
			wanted = min_size(wanted, STRING_FIRST_READ);
		size_t got = copy_prefix_from_user(task, text + length, next, wanted);
		const char *end = memchr(text + length, '\0', got);
		if (end)
			return end - text;
		if (got < wanted)
			return -EFAULT;
		length += got;
	}
	return -ENAMETOOLONG;
}

int copy_from_user_now(struct task *task, void *data, struct uaddr from, size_t size)
{
	return task->mm && mm_read(task->mm, from, data, size) == size ? 0 : -EFAULT;
}

int copy_to_user_now(struct task *task, struct uaddr to, const void *data, size_t size)
{
	return task->mm && mm_write(task->mm, to, data, size) == size ? 0 : -EFAULT;
}
