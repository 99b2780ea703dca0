// The mlock family. Locked memory is counted, limited and faulted in as on Linux, but is not pinned on the
// host, whose memory is not the workload's to reserve.
#include "sentry/mm/memory.h"

#include <errno.h>
#include <sys/mman.h>

#include "sentry/mm/host_map.h"
#include "sentry/mm/map.h"
#include "sentry/mm/placement.h"
#include "sentry/task/task.h"

static int set_lock_flags(struct task *task, uint64_t start, uint64_t end, unsigned flags)
{
	return map_edit(task, start, end, (struct map_edit){PROTECTION_UNCHANGED, AREA_LOCK_FLAGS, flags, 0});
}

// Goes on past what cannot be faulted in, and then gives -ENOMEM.
static int populate(struct task *task, uint64_t start, uint64_t end)
{
	int result = 0;
	area_for_each(area, task->mm, start, end) {
		if (area->is.protection == PROT_EXEC)
			continue; // the host faults in only what can be read
		bool copies = (area->is.protection & PROT_WRITE) && !(area->is.flags & AREA_SHARED);
		struct memory_change change =
			host_map_advice(max_size(start, area->is.start), min_size(end, area->is.end),
					copies ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
		if (area->is.protection == PROT_NONE || host_map_apply(task->context, &change, 1))
			result = -ENOMEM;
	}
	return result;
}

static int change_range(struct task *task, uint64_t address, uint64_t length, unsigned flags)
{
	uint64_t start = page_down(address);
	uint64_t end;
	length = page_up(length + (address - start));
	SCOPED_MM_LOCK struct mm *mm = mm_lock(task->mm);
	if (add_overflows(start, length, &end))
		return flags && !placement_may_lock(task, length) ? -ENOMEM : -EINVAL;
	if (flags &&
	    !placement_may_lock(task, mm->totals.locked - map_count(mm, start, end, AREA_LOCKED) + length))
		return -ENOMEM;

	int refusal = map_survey(mm, start, end, NULL, 0, &end);
	int error = set_lock_flags(task, start, end, flags);
	if (error || refusal)
		return error ? error : refusal;
	return flags == AREA_LOCKED && start < end ? populate(task, start, end) : 0;
}

int memory_lock(struct task *task, uint64_t address, uint64_t length, bool on_fault)
{
	if (!placement_may_lock(task, 1))
		return -EPERM;
	return change_range(task, address, length, on_fault ? AREA_LOCK_FLAGS : AREA_LOCKED);
}

int memory_unlock(struct task *task, uint64_t address, uint64_t length)
{
	return change_range(task, address, length, 0);
}

int memory_lock_all(struct task *task, int flags)
{
	if ((flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT)) || !(flags & (MCL_CURRENT | MCL_FUTURE)))
		return -EINVAL;
	if (!placement_may_lock(task, 1))
		return -EPERM;
	SCOPED_MM_LOCK struct mm *mm = mm_lock(task->mm);
	if ((flags & MCL_CURRENT) && !placement_may_lock(task, placement_charged_size(mm)))
		return -ENOMEM;

	unsigned area_flags = flags & MCL_ONFAULT ? AREA_LOCK_FLAGS : AREA_LOCKED;
	mm->future_flags = flags & MCL_FUTURE ? area_flags : 0;
	if (!(flags & MCL_CURRENT))
		return 0;
	// The first stack is left out: it is mapped well ahead of its use, and would use up the whole limit.
	const struct area *stack = area_at(mm, mm->image.stack_start);
	uint64_t end = stack ? stack->is.start : GUEST_ADDRESS_END;
	int error = set_lock_flags(task, 0, end, area_flags);
	if (!error && area_flags == AREA_LOCKED)
		populate(task, 0, end);
	return error;
}

int memory_unlock_all(struct task *task)
{
	SCOPED_MM_LOCK struct mm *mm = mm_lock(task->mm);
	mm->future_flags = 0;
	return set_lock_flags(task, 0, GUEST_ADDRESS_END, 0);
}
