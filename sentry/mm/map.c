#include "sentry/mm/map.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "sentry/mm/backing.h"
#include "sentry/mm/host_map.h"
#include "sentry/mm/pager.h"
#include "sentry/task/task.h"

int page_range_end(uint64_t address, uint64_t length, uint64_t *end)
{
	if (!is_page_aligned(address) || page_up(length) < length)
		return -EINVAL;
	return add_overflows(address, page_up(length), end) ? -EINVAL : 0;
}

static struct pager *pager_of(const struct mapping *mapping)
{
	return mapping->backing ? mapping->backing->pager : NULL;
}

int map_prepare(const struct mapping *mapping)
{
	struct pager *pager = pager_of(mapping);
	bool for_stores = (mapping->flags & AREA_SHARED) && (mapping->protection & PROT_WRITE);
	return pager ? pager->prepare(pager, mapping->offset, mapping_length(mapping), for_stores) : 0;
}

int map_write_back(struct mm *mm, uint64_t start, uint64_t end)
{
	int error = 0;
	area_for_each(area, mm, start, end) {
		struct pager *pager = pager_of(&area->is);
		uint64_t from = max_size(area->is.start, start), to = min_size(area->is.end, end);
		if (!error && pager && (area->is.flags & AREA_SHARED))
			error = pager->sync(pager, mapping_offset_at(&area->is, from), to - from);
	}
	return error;
}

struct area *area_create(struct mapping mapping)
{
	struct area *area = mem_alloc(sizeof(*area));
	if (!area)
		return NULL;
	area->is = mapping;
	if (backing_get(mapping.backing) && mapping.backing->count_area)
		mapping.backing->count_area(mapping.backing->owner, 1);
	return area;
}

void area_destroy(struct area *area)
{
	if (!area)
		return;
	struct backing *backing = area->is.backing;
	if (backing && backing->count_area)
		backing->count_area(backing->owner, -1);
	backing_put(backing);
	mem_free(area);
}

static int split_at(struct mm *mm, uint64_t address)
{
	struct area *area = area_at(mm, address);
	if (!area || area->is.start == address)
		return 0;
	if (mm->area_count >= MM_MAX_AREAS)
		return -ENOMEM;

	struct mapping lower = area->is;
	struct mapping upper = area->is;
	lower.end = address;
	upper.start = address;
	upper.offset = mapping_offset_at(&lower, address);
	struct area *added = area_create(upper);
	if (!added)
		return -ENOMEM;
	area_update(mm, area, lower);
	area_link(mm, added);
	return 0;
}

int map_split(struct mm *mm, uint64_t start, uint64_t end)
{
	int error = split_at(mm, start);
	if (!error)
		error = split_at(mm, end);
	if (error)
		map_merge(mm, start, start);
	return error;
}

static bool same_backing(const struct backing *a, const struct backing *b)
{
	return a == b || (a && b && a->file && a->file == b->file && a->forbidden == b->forbidden);
}

static bool continues(const struct mapping *lower, const struct mapping *upper)
{
	return lower->end == upper->start && lower->protection == upper->protection &&
	       lower->flags == upper->flags && same_backing(lower->backing, upper->backing) &&
	       mapping_offset_at(lower, lower->end) == upper->offset;
}

void map_merge(struct mm *mm, uint64_t start, uint64_t end)
{
	struct area *area = area_find(mm, start ? start - 1 : 0);
	while (area && area->is.end <= end) {
		struct area *next = area_next(area);
		if (!next || !continues(&area->is, &next->is)) {
			area = next;
			continue;
		}
		struct mapping joined = area->is;
		joined.end = next->is.end;
		area_unlink(mm, next);
		area_update(mm, area, joined);
		area_destroy(next);
	}
}

void map_drop(struct mm *mm, uint64_t start, uint64_t end)
{
	for (struct area *area; (area = area_find(mm, start)) && area->is.start < end;) {
		area_unlink(mm, area);
		area_destroy(area);
	}
}

void map_replace(struct mm *mm, struct area *area)
{
	map_drop(mm, area->is.start, area->is.end);
	area_link(mm, area);
	map_merge(mm, area->is.start, area->is.end);
}

int map_survey(struct mm *mm, uint64_t start, uint64_t end, mapping_check *check, int argument,
	       uint64_t *reach)
{
	*reach = start;
	area_for_each(area, mm, start, end) {
		if (area->is.start > *reach)
			break;
		int error = check ? check(&area->is, argument) : 0;
		if (error)
			return error;
		*reach = min_size(area->is.end, end);
	}
	return *reach == end ? 0 : -ENOMEM;
}

uint64_t map_count(struct mm *mm, uint64_t start, uint64_t end, unsigned flags)
{
	uint64_t bytes = 0;
	area_for_each(area, mm, start, end) {
		if ((area->is.flags & flags) == flags)
			bytes += min_size(area->is.end, end) - max_size(area->is.start, start);
	}
	return bytes;
}

// Splits the range and makes the changes on the host; on failure it is joined up again. `file` is the one
// being mapped, if any.
static int split_and_apply(struct task *task, uint64_t start, uint64_t end,
			   const struct memory_change *changes, size_t count, const struct file *file)
{
	int error = map_split(task->mm, start, end);
	if (!error && !(count == 1 && late_change_put_off(task, changes, file)))
		error = host_map_apply(task->context, changes, count);
	if (error)
		map_merge(task->mm, start, end);
	return error;
}

// A loader maps a whole library, and then its read-only data once more in the same place.
static bool is_there_already(struct mm *mm, const struct mapping *mapping)
{
	if (mapping->start < mm->unwritten.start || mapping->end > mm->unwritten.end || !mapping->backing)
		return false;
	const struct area *area = area_at(mm, mapping->start);
	return area && area->is.end >= mapping->end && area->is.protection == PROT_READ &&
	       mapping->protection == PROT_READ && !area->is.flags && !mapping->flags &&
	       same_backing(area->is.backing, mapping->backing) &&
	       area->is.backing->host_fd == mapping->backing->host_fd &&
	       mapping_offset_at(&area->is, mapping->start) == mapping->offset;
}

int map_install(struct task *task, struct mapping mapping, bool populate)
{
	struct mm *mm = task->mm;
	if (map_count(mm, mapping.start, mapping.end, AREA_SEALED))
		return -EPERM;
	int error = map_prepare(&mapping);
	if (error || (!populate && is_there_already(mm, &mapping)))
		return error;
	struct area *area = mm->area_count < MM_MAX_AREAS ? area_create(mapping) : NULL;
	if (!area)
		return -ENOMEM;

	struct memory_change changes[] = {
		host_map_change(&mapping, populate),
		host_map_advice(mapping.start, mapping.end, MADV_WIPEONFORK),
	};
	size_t count = mapping.flags & AREA_WIPE_ON_FORK ? 2 : 1;
	error = split_and_apply(task, mapping.start, mapping.end, changes, count,
				mapping.backing ? mapping.backing->file : NULL);
	if (error) {
		area_destroy(area);
		return error;
	}
	map_replace(mm, area);
	if (mapping.backing && mapping.protection == PROT_READ)
		mm->unwritten = (struct address_range){mapping.start, mapping.end};
	return 0;
}

int map_remove(struct task *task, uint64_t start, uint64_t end)
{
	struct mm *mm = task->mm;
	if (start >= end || !map_count(mm, start, end, 0))
		return 0;
	if (map_count(mm, start, end, AREA_SEALED))
		return -EPERM;

	// The stub and the vDSO are not the workload's to unmap.
	start = max_size(start, platform_layout()->start);
	end = min_size(end, platform_layout()->end);
	struct memory_change change = {.kind = MEMORY_UNMAP, .address = start, .length = end - start};
	int error = split_and_apply(task, start, end, &change, 1, NULL);
	if (!error)
		map_drop(mm, start, end);
	return error;
}

static struct mapping edited(struct mapping mapping, struct map_edit edit)
{
	if (edit.protection != PROTECTION_UNCHANGED)
		mapping.protection = edit.protection;
	mapping.flags = (mapping.flags & ~edit.clear) | edit.set;
	return mapping;
}

static bool changes_anything(struct mm *mm, uint64_t start, uint64_t end, struct map_edit edit)
{
	area_for_each(area, mm, start, end) {
		struct mapping after = edited(area->is, edit);
		if (after.protection != area->is.protection || after.flags != area->is.flags)
			return true;
	}
	return false;
}

static int prepare_edited(struct mm *mm, uint64_t start, uint64_t end, struct map_edit edit)
{
	int error = 0;
	area_for_each(area, mm, start, end) {
		struct mapping after = edited(area->is, edit);
		if (!error && (after.flags & AREA_SHARED) && (after.protection & ~area->is.protection))
			error = map_prepare(&after);
	}
	return error;
}

int map_edit(struct task *task, uint64_t start, uint64_t end, struct map_edit edit)
{
	struct mm *mm = task->mm;
	if (start >= end || !changes_anything(mm, start, end, edit))
		return 0;

	mm->unwritten = (struct address_range){0};
	bool protects = edit.protection != PROTECTION_UNCHANGED;
	struct memory_change change = protects ? host_map_protect(start, end, edit.protection)
					       : host_map_advice(start, end, edit.advice);
	int error = prepare_edited(mm, start, end, edit);
	if (!error)
		error = split_and_apply(task, start, end, &change, protects || edit.advice ? 1 : 0, NULL);
	if (error)
		return error;
	area_for_each(area, mm, start, end)
		area_update(mm, area, edited(area->is, edit));
	map_merge(mm, start, end);
	return 0;
}
