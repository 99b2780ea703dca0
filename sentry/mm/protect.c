// What may be done to memory: mprotect and mseal.
#include "sentry/mm/memory.h"

#include <errno.h>
#include <sys/mman.h>

#include "sentry/mm/backing.h"
#include "sentry/mm/map.h"
#include "sentry/task/task.h"

#define PROT_SEMAPHORE 0x8 // accepted, and without meaning, on Linux too

static int check_protection(const struct mapping *mapping, int protection)
{
	if (mapping->backing && (protection & mapping->backing->forbidden))
		return -EACCES;
	return mapping->flags & AREA_SEALED ? -EPERM : 0;
}

static bool exceeds_data_limit(struct task *task, uint64_t start, uint64_t end, int protection)
{
	uint64_t added = 0;
	area_for_each(area, task->mm, start, end) {
		struct mapping after = area->is;
		after.protection = protection;
		if (mapping_is_data(&after) && !mapping_is_data(&area->is))
			added += min_size(after.end, end) - max_size(after.start, start);
	}
	return added > 0 && task->mm->totals.data + added > task_limit(task, RLIMIT_DATA);
}

int memory_protect(struct task *task, uint64_t address, uint64_t length, uint64_t protection)
{
	uint64_t grows = protection & (PROT_GROWSDOWN | PROT_GROWSUP);
	uint64_t end = address + page_up(length);
	if (grows == (PROT_GROWSDOWN | PROT_GROWSUP) || !is_page_aligned(address))
		return -EINVAL;
	if (length == 0)
		return 0;
	if (end <= address)
		return -ENOMEM;
	if (protection & ~(PROT_ACCESS | PROT_SEMAPHORE | grows))
		return -EINVAL;

	SCOPED_MM_LOCK struct mm *mm = mm_lock(task->mm);
	if (grows) {
		const struct area *first = area_find(mm, address);
		if (!first || first->is.start >= end)
			return -ENOMEM;
		if (grows != PROT_GROWSDOWN || !(first->is.flags & AREA_GROWS_DOWN))
			return -EINVAL;
		address = first->is.start;
	}

	// As on Linux, what comes before a refusal is changed all the same.
	struct map_edit edit = {.protection = (int)(protection & PROT_ACCESS)};
	int refusal = map_survey(mm, address, end, check_protection, edit.protection, &end);
	if (end > address && exceeds_data_limit(task, address, end, edit.protection))
		return -ENOMEM;
	int error = map_edit(task, address, end, edit);
	return error ? error : refusal;
}

int memory_seal(struct task *task, uint64_t address, uint64_t length)
{
	uint64_t end;
	int error = page_range_end(address, length, &end);
	if (error)
		return error;
	SCOPED_MM_LOCK struct mm *mm = mm_lock(task->mm);
	error = map_survey(mm, address, end, NULL, 0, &end);
	if (error)
		return error;
	return map_edit(task, address, end, (struct map_edit){PROTECTION_UNCHANGED, .set = AREA_SEALED});
}
