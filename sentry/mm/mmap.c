// Adding and removing memory: mmap, munmap, and the growth of stacks.
#include "sentry/mm/memory.h"

#include <errno.h>
#include <sys/mman.h>

#include "sentry/mm/backing.h"
#include "sentry/mm/copy.h"
#include "sentry/mm/map.h"
#include "sentry/mm/placement.h"
#include "sentry/task/task.h"

#ifndef MAP_DROPPABLE
#define MAP_DROPPABLE 0x08
#endif
#define MAP_ABOVE_4G 0x80
#define MAP_HUGE_SIZES (UINT64_C(0x1f) << MAP_HUGE_SHIFT)
#define MAP_KNOWN \
	(MAP_TYPE | MAP_FIXED | MAP_ANONYMOUS | MAP_32BIT | MAP_ABOVE_4G | MAP_GROWSDOWN | MAP_DENYWRITE | \
	 MAP_EXECUTABLE | MAP_LOCKED | MAP_NORESERVE | MAP_POPULATE | MAP_NONBLOCK | MAP_STACK | \
	 MAP_HUGETLB | MAP_HUGE_SIZES | MAP_FIXED_NOREPLACE)

// The first stack grows this far past a fault: each fault is costly, and a syscall cannot grow it.
#define STACK_GROWTH_STEP MIB

// Gives the area flags for the request's type, or a negative errno.
static int flags_for_type(const struct map_request *request)
{
	uint64_t flags = request->flags;
	bool anonymous = !request->file && !request->backing;
	bool grows = flags & MAP_GROWSDOWN;
	switch (flags & MAP_TYPE) {
	case MAP_PRIVATE:
		if (!grows)
			return 0;
		return anonymous ? AREA_GROWS_DOWN : -EINVAL;
	case MAP_SHARED_VALIDATE:
		if (anonymous)
			return -EINVAL;
		if (flags & ~MAP_KNOWN)
			return -EOPNOTSUPP;
		FALLTHROUGH;
	case MAP_SHARED:
		return grows ? -EINVAL : AREA_SHARED;
	case MAP_DROPPABLE:
		if (!anonymous || (flags & (MAP_GROWSDOWN | MAP_LOCKED | MAP_HUGETLB)))
			return -EINVAL;
		return AREA_DROPPABLE | AREA_WIPE_ON_FORK | AREA_NO_RESERVE;
	default:
		return -EINVAL;
	}
}

static int choose_backing(const struct map_request *request, bool shared, struct backing **out)
{
	if (request->file)
		return backing_from_file(request->file, request->protection, shared, out);
	if (!shared)
		return 0;
	*out = request->backing ? backing_get(request->backing) : backing_create_anonymous();
	return *out ? 0 : -ENOMEM;
}

static long choose_address(struct mm *mm, const struct map_request *request, uint64_t length)
{
	uint64_t address = request->address;
	if (!(request->flags & (MAP_FIXED | MAP_FIXED_NOREPLACE))) {
		address = placement_choose(mm, address, length, request->flags & MAP_32BIT);
		return address ? (long)address : -ENOMEM;
	}
	int error = placement_check_fixed(address, length);
	if (error != -ENOMEM && !is_page_aligned(address))
		return -EINVAL;
	if (error)
		return error;
	if ((request->flags & MAP_FIXED_NOREPLACE) && map_count(mm, address, address + length, 0))
		return -EEXIST;
	return (long)address;
}

static int install_within_limits(struct task *task, struct mapping mapping, bool populate)
{
	uint64_t added = mapping_length(&mapping) - map_count(task->mm, mapping.start, mapping.end, 0);
	int error = placement_check_limits(task, &mapping, added);
	if (error)
		return error;
	return map_install(task, mapping, populate || (mapping.flags & AREA_LOCK_FLAGS) == AREA_LOCKED);
}

static int check_request(const struct task *task, const struct map_request *request)
{
	uint64_t length = page_up(request->length);
	if (request->length == 0 || (request->file && (request->flags & MAP_HUGETLB)))
		return -EINVAL;
	if (length == 0 || length > GUEST_ADDRESS_END)
		return -ENOMEM;
	if (request->file && request->offset > INT64_MAX - length)
		return -EOVERFLOW;
	if ((request->flags & MAP_LOCKED) && !placement_may_lock(task, 1))
		return -EPERM;
	return 0;
}

long memory_map(struct task *task, const struct map_request *request)
{
	int error = check_request(task, request);
	if (error)
		return error;
	int type_flags = flags_for_type(request);
	if (type_flags < 0)
		return type_flags;
	if (request->flags & MAP_HUGETLB)
		return -ENOMEM; // as with no huge pages set aside
	SCOPED_BACKING struct backing *backing = NULL;
	error = choose_backing(request, type_flags & AREA_SHARED, &backing);
	if (!error && backing && backing->host_fd < 0)
		error = backing_add_memory(backing, page_up(request->length));
	if (error)
		return error;

	SCOPED_MM_LOCK struct mm *mm = mm_lock(task->mm);
	uint64_t length = page_up(request->length);
	long address = choose_address(mm, request, length);
	if (address < 0)
		return address;
	struct mapping mapping = {
		.start = (uint64_t)address,
		.end = (uint64_t)address + length,
		.protection = request->protection & PROT_ACCESS,
		.flags = (unsigned)type_flags | mm->future_flags |
			 (request->flags & MAP_LOCKED ? AREA_LOCKED : 0) |
			 (request->flags & MAP_NORESERVE ? AREA_NO_RESERVE : 0),
		.backing = backing,
		.offset = backing && !backing->owns_memory ? request->offset : 0,
	};
	bool populate = (request->flags & (MAP_POPULATE | MAP_NONBLOCK)) == MAP_POPULATE;
	error = install_within_limits(task, mapping, populate);
	return error ? error : address;
}

int memory_unmap(struct task *task, uint64_t address, uint64_t length)
{
	if (!is_page_aligned(address) || length == 0 || !user_range_is_valid(uaddr_of(address), length))
		return -EINVAL;
	SCOPED_MM_LOCK struct mm *mm = mm_lock(task->mm);
	return map_remove(task, address, address + page_up(length));
}

// The lowest address that a stack may grow to.
static uint64_t growth_floor(const struct task *task, const struct area *stack)
{
	uint64_t limit = page_down(min_size(task_limit(task, RLIMIT_STACK), stack->is.end));
	uint64_t floor = max_size(stack->is.end - limit, placement_floor());
	const struct area *below = area_previous(stack);
	if (!below)
		return floor;
	bool needs_gap = below->is.protection != PROT_NONE && !(below->is.flags & AREA_GROWS_DOWN);
	return max_size(floor, below->is.end + (needs_gap ? STACK_GUARD_GAP : 0));
}

bool mm_handle_fault(struct task *task, uint64_t address)
{
	SCOPED_MM_LOCK struct mm *mm = mm_lock(task->mm);
	const struct area *stack = area_find(mm, address);
	if (!stack || !(stack->is.flags & AREA_GROWS_DOWN) || stack->is.start <= address)
		return false;
	uint64_t floor = growth_floor(task, stack);
	if (address < floor)
		return false;

	struct mapping added = stack->is;
	added.start = page_down(address);
	added.end = stack->is.start;
	if (stack->is.start <= mm->image.stack_start && mm->image.stack_start < stack->is.end)
		added.start -= min_size(STACK_GROWTH_STEP, added.start - floor);
	return install_within_limits(task, added, false) == 0;
}
