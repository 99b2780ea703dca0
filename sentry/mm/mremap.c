// Resizing and moving mappings: mremap and remap_file_pages.
#include "sentry/mm/memory.h"

#include <errno.h>
#include <sys/mman.h>

#include "sentry/mm/backing.h"
#include "sentry/mm/copy.h"
#include "sentry/mm/host_map.h"
#include "sentry/mm/map.h"
#include "sentry/mm/placement.h"
#include "sentry/task/task.h"

#define MREMAP_ELSEWHERE (MREMAP_FIXED | MREMAP_DONTUNMAP)

static int check_request(const struct remap_request *request)
{
	if ((request->flags & ~(uint64_t)(MREMAP_MAYMOVE | MREMAP_ELSEWHERE)) ||
	    !is_page_aligned(request->address) || request->new_length == 0 ||
	    request->new_length > GUEST_ADDRESS_END)
		return -EINVAL;
	if (!(request->flags & MREMAP_ELSEWHERE))
		return 0;
	if (!(request->flags & MREMAP_MAYMOVE) || !is_page_aligned(request->new_address) ||
	    !user_range_is_valid(uaddr_of(request->new_address), request->new_length))
		return -EINVAL;
	if ((request->flags & MREMAP_DONTUNMAP) && request->length != request->new_length)
		return -EINVAL;
	bool overlaps = request->address + request->length > request->new_address &&
			request->new_address + request->new_length > request->address;
	return overlaps ? -EINVAL : 0;
}

// Checks that the part that is kept lies in one area, and that the limits allow for its growth.
static int check_source(struct task *task, const struct remap_request *request, const struct mapping *source)
{
	uint64_t kept = min_size(request->length, request->new_length);
	// A length of 0 asks for a second mapping of the same pages.
	if (kept == 0 && !(source->flags & AREA_SHARED))
		return -EINVAL;
	if (kept > source->end - request->address)
		return -EFAULT;
	uint64_t added = request->flags & MREMAP_DONTUNMAP ? kept : request->new_length - kept;
	return placement_check_limits(task, source, added);
}

static int prepare_new_length(const struct remap_request *request, struct mapping source)
{
	source.offset = mapping_offset_at(&source, request->address);
	source.end = source.start + request->new_length;
	return map_prepare(&source);
}

static int remap_on_host(struct task *task, const struct remap_request *request, uint64_t target)
{
	struct memory_change change = {
		.kind = MEMORY_REMAP,
		.address = request->address,
		.length = request->length,
		.flags = (int)(request->flags & MREMAP_DONTUNMAP),
		.new_address = target,
		.new_length = request->new_length,
	};
	return host_map_apply(task->context, &change, 1);
}

static bool can_grow_in_place(struct mm *mm, const struct remap_request *request)
{
	uint64_t end = request->address + request->length;
	return request->length > 0 && placement_check_fixed(request->address, request->new_length) == 0 &&
	       !map_count(mm, end, request->address + request->new_length, 0);
}

static long grow_in_place(struct task *task, const struct remap_request *request, struct area *area)
{
	int error = remap_on_host(task, request, request->address);
	if (error)
		return error;
	struct mapping grown = area->is;
	grown.end = request->address + request->new_length;
	area_update(task->mm, area, grown);
	map_merge(task->mm, grown.end, grown.end);
	return (long)request->address;
}

// The target range is free.
static long move(struct task *task, const struct remap_request *request, uint64_t target)
{
	struct mm *mm = task->mm;
	uint64_t end = request->address + request->length;
	const struct area *source = area_at(mm, request->address);
	if (!source)
		return -EFAULT;
	struct mapping moved = source->is;
	moved.offset = mapping_offset_at(&moved, request->address);
	moved.start = target;
	moved.end = target + request->new_length;
	struct area *area = mm->area_count < MM_MAX_AREAS ? area_create(moved) : NULL;
	if (!area)
		return -ENOMEM;

	int error = map_split(mm, request->address, end);
	if (!error)
		error = remap_on_host(task, request, target);
	if (!error && !(request->flags & MREMAP_DONTUNMAP))
		map_drop(mm, request->address, end);
	map_merge(mm, request->address, end);
	if (error) {
		area_destroy(area);
		return error;
	}
	mm->unwritten = (struct address_range){0};
	map_replace(mm, area);
	return (long)target;
}

static int cut_tail(struct task *task, struct remap_request *request)
{
	if (request->length <= request->new_length)
		return 0;
	if (!user_range_is_valid(uaddr_of(request->address), request->length))
		return -EINVAL;
	uint64_t old_end = request->address + request->length;
	request->length = request->new_length;
	return map_remove(task, request->address + request->length, old_end);
}

static long move_to_fixed(struct task *task, struct remap_request *request)
{
	int error = placement_check_fixed(request->new_address, request->new_length);
	if (!error)
		error = map_remove(task, request->new_address, request->new_address + request->new_length);
	if (!error)
		error = cut_tail(task, request);
	return error ? error : move(task, request, request->new_address);
}

long memory_remap(struct task *task, struct remap_request request)
{
	request.length = page_up(request.length);
	request.new_length = page_up(request.new_length);
	int error = check_request(&request);
	if (error)
		return error;

	SCOPED_MM_LOCK struct mm *mm = mm_lock(task->mm);
	struct area *area = area_at(mm, request.address);
	if (!area)
		return -EFAULT;
	if (area->is.flags & AREA_SEALED)
		return -EPERM;
	bool may_stay = !(request.flags & MREMAP_ELSEWHERE);
	if (may_stay && request.new_length <= request.length) {
		error = cut_tail(task, &request);
		return error ? error : (long)request.address;
	}

	error = check_source(task, &request, &area->is);
	if (!error)
		error = prepare_new_length(&request, area->is);
	if (error)
		return error;
	if (request.flags & MREMAP_FIXED)
		return move_to_fixed(task, &request);
	if (may_stay && can_grow_in_place(mm, &request))
		return grow_in_place(task, &request, area);
	if (!(request.flags & MREMAP_MAYMOVE))
		return -ENOMEM;
	uint64_t target = placement_choose(mm, may_stay ? 0 : request.new_address, request.new_length, false);
	return target ? move(task, &request, target) : -ENOMEM;
}

int memory_remap_file_pages(struct task *task, uint64_t address, uint64_t length, uint64_t page,
			    uint64_t flags)
{
	uint64_t start = page_down(address);
	uint64_t end = start + page_down(length);
	uint64_t offset;
	if (end <= start || mul_overflows(page, GUEST_PAGE_SIZE, &offset))
		return -EINVAL;

	SCOPED_MM_LOCK struct mm *mm = mm_lock(task->mm);
	const struct area *first = area_at(mm, start);
	if (!first || !(first->is.flags & AREA_SHARED) || first->is.backing->host_fd < 0 ||
	    map_count(mm, start, end, AREA_SHARED) != end - start)
		return -EINVAL;
	struct mapping mapping = first->is;
	area_for_each(area, mm, start, end) {
		if (area->is.backing->identity != mapping.backing->identity ||
		    area->is.protection != mapping.protection)
			return -EINVAL;
	}
	mapping.start = start;
	mapping.end = end;
	mapping.offset = offset;
	return map_install(task, mapping, !(flags & MAP_NONBLOCK));
}
