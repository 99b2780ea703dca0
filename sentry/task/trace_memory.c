// Writing breakpoints into code that is not writable.
#include <sys/mman.h>

#include "sentry/mm/map.h"
#include "sentry/task/trace.h"
#include "sentry/task/tracee.h"

static int protect_on_host(struct task *task, uint64_t page, int protection)
{
	struct memory_change change = {
		.kind = MEMORY_PROTECT, .address = page, .length = GUEST_PAGE_SIZE, .protection = protection};
	return context_change_memory(task->context, &change, 1, NULL);
}

// Within one page. Only a private copy is ever changed, never a file.
static size_t force_write(struct task *task, struct uaddr to, const void *data, size_t size)
{
	SCOPED_MM_LOCK struct mm *mm = mm_lock(task->mm);
	uint64_t page = align_down(to.value, GUEST_PAGE_SIZE);
	mm->unwritten = (struct address_range){0};
	struct mm_region region;
	if (page >= platform_layout()->end || !mm_next_region(mm, page, &region) || region.start > page ||
	    region.shared || protect_on_host(task, page, region.protection | PROT_WRITE) < 0)
		return 0;
	size_t written = mm_write(mm, to, data, size);
	return protect_on_host(task, page, region.protection) < 0 ? 0 : written;
}

size_t trace_write_memory(struct task *task, struct uaddr to, const void *data, size_t size)
{
	size_t done = task->mm ? mm_write(task->mm, to, data, size) : 0;
	struct tracee *tracee = task->tracee;
	if (done == size || !tracee || !tracee->stopped)
		return done;

	tracee->borrowers++;
	for (size_t written = 1; written && done < size; done += written) {
		struct uaddr at = uaddr_add(to, done);
		size_t in_page = min_size(size - done, GUEST_PAGE_SIZE - at.value % GUEST_PAGE_SIZE);
		written = force_write(task, at, (const char *)data + done, in_page);
	}
	tracee->borrowers--;
	task_wake(task);
	return done;
}
