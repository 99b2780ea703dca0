#include "sentry/mm/placement.h"

#include <errno.h>

#include "sentry/mm/map.h"
#include "sentry/task/task.h"

#define HUGE_PAGE_SIZE (2 * MIB)

uint64_t placement_floor(void)
{
	return max_size(MM_MIN_ADDRESS, platform_layout()->start);
}

int placement_check_fixed(uint64_t address, uint64_t length)
{
	uint64_t end = platform_layout()->end;
	if (length > end || address > end - length)
		return -ENOMEM;
	return address < placement_floor() ? -EPERM : 0;
}

uint64_t placement_choose(struct mm *mm, uint64_t hint, uint64_t length, bool low)
{
	hint = page_down(hint);
	if (hint) {
		hint = max_size(hint, placement_floor());
		if (placement_check_fixed(hint, length) == 0 && (!low || hint + length <= 2 * GIB) &&
		    area_range_is_free(mm, hint, hint + length))
			return hint;
	}
	if (low)
		return area_find_gap(mm, length, GIB, 2 * GIB);

	// The host can use huge pages only where they line up.
	if (length % HUGE_PAGE_SIZE == 0 && length < mm->search_top) {
		uint64_t padded = length + HUGE_PAGE_SIZE - GUEST_PAGE_SIZE;
		uint64_t found = area_find_gap(mm, padded, placement_floor(), mm->search_top);
		if (found)
			return align_up(found, HUGE_PAGE_SIZE);
	}
	uint64_t found = area_find_gap(mm, length, placement_floor(), mm->search_top);
	return found ? found : area_find_gap(mm, length, placement_floor(), platform_layout()->end);
}

bool placement_may_lock(const struct task *task, uint64_t total_bytes)
{
	return total_bytes <= task_limit(task, RLIMIT_MEMLOCK) || task_capable(task, CAP_IPC_LOCK);
}

uint64_t placement_charged_size(const struct mm *mm)
{
	return mm->totals.mapped - min_size(mm->totals.stack, STACK_FIRST_SIZE);
}

int placement_check_limits(struct task *task, const struct mapping *like, uint64_t bytes)
{
	const struct mm *mm = task->mm;
	if (bytes == 0)
		return 0;
	if ((like->flags & AREA_LOCKED) && !placement_may_lock(task, mm->totals.locked + bytes))
		return -EAGAIN;
	if (placement_charged_size(mm) + bytes > task_limit(task, RLIMIT_AS))
		return -ENOMEM;
	if (mapping_is_data(like) && mm->totals.data + bytes > task_limit(task, RLIMIT_DATA))
		return -ENOMEM;
	return 0;
}
