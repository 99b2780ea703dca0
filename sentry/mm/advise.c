// Calls about the pages within mappings: madvise, msync and mincore.
#include "sentry/mm/memory.h"

#include <errno.h>
#include <sys/mman.h>

#include "sentry/mm/backing.h"
#include "sentry/mm/copy.h"
#include "sentry/mm/host_map.h"
#include "sentry/mm/map.h"
#include "sentry/task/task.h"

#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif

#define RESIDENT_BATCH 4096

struct advice_rule {
	bool known;
	int host_advice;     // 0 for a hint that is only checked
	unsigned clear, set; // enum area_flag
	unsigned refused_by; // the same
	bool anonymous_only; // needs private, anonymous memory
	bool discards;       // which sealed, read-only memory forbids
};

static const struct advice_rule rules[] = {
	[MADV_NORMAL] = {.known = true},
	[MADV_RANDOM] = {.known = true},
	[MADV_SEQUENTIAL] = {.known = true},
	[MADV_WILLNEED] = {.known = true},
	[MADV_DONTNEED] = {.known = true,
			   .host_advice = MADV_DONTNEED,
			   .refused_by = AREA_LOCKED,
			   .discards = true},
	[MADV_FREE] = {.known = true,
		       .host_advice = MADV_FREE,
		       .refused_by = AREA_LOCKED,
		       .anonymous_only = true,
		       .discards = true},
	[MADV_REMOVE] = {.known = true,
			 .host_advice = MADV_REMOVE,
			 .refused_by = AREA_LOCKED,
			 .discards = true},
	[MADV_DONTFORK] = {.known = true,
			   .host_advice = MADV_DONTFORK,
			   .set = AREA_DONT_FORK,
			   .discards = true},
	[MADV_DOFORK] = {.known = true, .host_advice = MADV_DOFORK, .clear = AREA_DONT_FORK},
	[MADV_HUGEPAGE] = {.known = true, .host_advice = MADV_HUGEPAGE},
	[MADV_NOHUGEPAGE] = {.known = true, .host_advice = MADV_NOHUGEPAGE},
	[MADV_DONTDUMP] = {.known = true},
	[MADV_DODUMP] = {.known = true, .refused_by = AREA_DROPPABLE},
	[MADV_WIPEONFORK] = {.known = true,
			     .host_advice = MADV_WIPEONFORK,
			     .set = AREA_WIPE_ON_FORK,
			     .anonymous_only = true,
			     .discards = true},
	[MADV_KEEPONFORK] = {.known = true,
			     .host_advice = MADV_KEEPONFORK,
			     .clear = AREA_WIPE_ON_FORK,
			     .refused_by = AREA_DROPPABLE},
	[MADV_COLD] = {.known = true, .refused_by = AREA_LOCKED},
	[MADV_PAGEOUT] = {.known = true, .refused_by = AREA_LOCKED},
	[MADV_POPULATE_READ] = {.known = true, .host_advice = MADV_POPULATE_READ},
	[MADV_POPULATE_WRITE] = {.known = true, .host_advice = MADV_POPULATE_WRITE},
	[MADV_DONTNEED_LOCKED] = {.known = true, .host_advice = MADV_DONTNEED, .discards = true},
};

static int check_advice(const struct mapping *mapping, int advice)
{
	const struct advice_rule *rule = &rules[advice];
	if (rule->discards && (mapping->flags & AREA_SEALED) && !mapping->backing &&
	    !(mapping->protection & PROT_WRITE))
		return -EPERM;
	if ((mapping->flags & rule->refused_by) || (rule->anonymous_only && mapping->backing))
		return -EINVAL;
	// The host's descriptor may allow more than the workload's does.
	if (advice == MADV_REMOVE && mapping->backing && (mapping->backing->forbidden & PROT_WRITE))
		return -EACCES;
	// A pager looks for changes only where there can be stores.
	if (advice == MADV_REMOVE && mapping->backing && mapping->backing->pager &&
	    !(mapping->protection & PROT_WRITE))
		return -EOPNOTSUPP;
	return 0;
}

static int follow_advice(struct task *task, uint64_t start, uint64_t end, int advice)
{
	const struct advice_rule *rule = &rules[advice];
	if (rule->clear || rule->set)
		return map_edit(task, start, end,
				(struct map_edit){PROTECTION_UNCHANGED, rule->clear, rule->set, advice});
	struct memory_change change = host_map_advice(start, end, rule->host_advice);
	return rule->host_advice ? host_map_apply(task->context, &change, 1) : 0;
}

typedef int run_action(struct task *task, uint64_t start, uint64_t end, int argument);

// Acts on each run of adjacent areas in the range. Holes are stepped over, and give -ENOMEM at the end.
static int for_each_run(struct task *task, uint64_t start, uint64_t end, mapping_check *check,
			run_action *action, int argument)
{
	SCOPED_MM_LOCK struct mm *mm = mm_lock(task->mm);
	int result = 0;
	while (start < end) {
		uint64_t reach;
		int refusal = map_survey(mm, start, end, check, argument, &reach);
		int error = reach > start ? action(task, start, reach, argument) : 0;
		if (error)
			return error;
		if (refusal != -ENOMEM)
			return refusal ? refusal : result;
		result = -ENOMEM;
		const struct area *next = area_find(mm, reach);
		start = next ? next->is.start : end;
	}
	return result;
}

int memory_advise(struct task *task, uint64_t address, uint64_t length, int advice)
{
	uint64_t end;
	if ((size_t)advice >= ARRAY_SIZE(rules) || !rules[advice].known ||
	    page_range_end(address, length, &end))
		return -EINVAL;
	return for_each_run(task, address, end, check_advice, follow_advice, advice);
}

static int check_sync(const struct mapping *mapping, int flags)
{
	return (flags & MS_INVALIDATE) && (mapping->flags & AREA_LOCKED) ? -EBUSY : 0;
}

static int sync_run(struct task *task, uint64_t start, uint64_t end, int flags)
{
	if (!(flags & MS_SYNC) || !map_count(task->mm, start, end, AREA_SHARED))
		return 0;
	struct memory_change change = {.kind = MEMORY_SYNC, .address = start, .length = end - start};
	int error = map_write_back(task->mm, start, end);
	return error ? error : host_map_apply(task->context, &change, 1);
}

int memory_sync(struct task *task, uint64_t address, uint64_t length, int flags)
{
	if ((flags & ~(MS_ASYNC | MS_INVALIDATE | MS_SYNC)) || !is_page_aligned(address) ||
	    ((flags & MS_ASYNC) && (flags & MS_SYNC)))
		return -EINVAL;
	uint64_t end;
	if (add_overflows(address, page_up(length), &end))
		return -ENOMEM;
	return for_each_run(task, address, end, check_sync, sync_run, flags);
}

int memory_report_resident(struct task *task, uint64_t address, uint64_t length, struct uaddr vector)
{
	if (!is_page_aligned(address))
		return -EINVAL;
	if (!user_range_is_valid(uaddr_of(address), length))
		return -ENOMEM;

	SCOPED_MM_LOCK struct mm *mm = mm_lock(task->mm);
	uint64_t reach;
	int refusal = map_survey(mm, address, address + page_up(length), NULL, 0, &reach);
	while (address < reach) {
		uint8_t resident[RESIDENT_BATCH] = {0};
		size_t pages = min_size(sizeof(resident), (reach - address) / GUEST_PAGE_SIZE);
		int error = context_resident_pages(task->context, address, pages, resident);
		if (!error)
			error = copy_to_user(task, vector, resident, pages);
		if (error)
			return error;
		address += pages * GUEST_PAGE_SIZE;
		vector = uaddr_add(vector, pages);
	}
	return refusal;
}
