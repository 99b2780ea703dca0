// The program break.
//
// An allocator that trims its heap and grows it again would pay two host calls and fresh page faults on each
// round. Once a process has shown that habit, a few pages above its break stay mapped on the host, and are
// cleared when it takes them back.
#include "sentry/mm/memory.h"

#include <errno.h>
#include <sys/mman.h>

#include "sentry/mm/map.h"
#include "sentry/mm/placement.h"
#include "sentry/task/task.h"

#define SHRINKS_BEFORE_KEEPING 8
#define MAX_KEPT_BYTES MIB

static bool is_plain_heap(const struct area *area, uint64_t start, uint64_t end)
{
	return area && area->is.start < start && area->is.end == end && !area->is.backing &&
	       !area->is.flags && area->is.protection == (PROT_READ | PROT_WRITE);
}

static void move_end(struct mm *mm, struct area *heap, uint64_t end, uint64_t kept_end)
{
	struct mapping moved = heap->is;
	moved.end = end;
	area_update(mm, heap, moved);
	mm->kept = (struct address_range){end, kept_end};
}

static int shrink(struct task *task, uint64_t start, uint64_t end)
{
	struct mm *mm = task->mm;
	struct area *heap = area_at(mm, start);
	uint64_t host_end = mm->kept.start == end ? mm->kept.end : end;
	if (++mm->heap_shrinks > SHRINKS_BEFORE_KEEPING && host_end - start <= MAX_KEPT_BYTES &&
	    is_plain_heap(heap, start, end)) {
		move_end(mm, heap, start, host_end);
		return 0;
	}
	int error = map_remove(task, start, host_end);
	if (!error)
		mm->kept = (struct address_range){0};
	return error;
}

static bool clear_pages(struct mm *mm, uint64_t start, uint64_t end)
{
	static char zeros[256 * KIB]; // never written, so it takes no memory
	for (size_t size; start < end; start += size) {
		size = min_size(end - start, sizeof zeros);
		if (mm_write(mm, uaddr_of(start), zeros, size) != size)
			return false;
	}
	return true;
}

static int grow(struct task *task, uint64_t start, uint64_t end)
{
	struct mm *mm = task->mm;
	struct mapping added = {start, end, PROT_READ | PROT_WRITE, .flags = mm->future_flags};
	if (start < placement_floor() || !area_range_is_free(mm, start, end + GUEST_PAGE_SIZE))
		return -ENOMEM;
	int error = placement_check_limits(task, &added, end - start);
	if (error)
		return error;
	struct area *heap = area_at(mm, start - 1);
	if (mm->kept.start == start && end <= mm->kept.end && !added.flags &&
	    is_plain_heap(heap, start, start) && clear_pages(mm, start, end)) {
		move_end(mm, heap, end, mm->kept.end);
		return 0;
	}
	return map_install(task, added, (added.flags & AREA_LOCK_FLAGS) == AREA_LOCKED);
}

static bool may_end_at(const struct task *task, uint64_t wanted)
{
	const struct mm_image *image = &task->mm->image;
	return wanted >= image->heap_start && wanted < platform_layout()->end &&
	       wanted - image->heap_start + (image->data_end - image->data_start) <=
		       task_limit(task, RLIMIT_DATA);
}

static int move_break(struct task *task, uint64_t wanted)
{
	if (!may_end_at(task, wanted))
		return -ENOMEM;
	uint64_t old_end = page_up(task->mm->image.heap_end), new_end = page_up(wanted);
	if (new_end == old_end)
		return 0;
	return new_end < old_end ? shrink(task, new_end, old_end) : grow(task, old_end, new_end);
}

// NULL unless the kept pages follow it.
static struct area *heap_before_kept(struct mm *mm)
{
	uint64_t end = mm->kept.start;
	struct area *heap = end && end == page_up(mm->image.heap_end) ? area_at(mm, end - 1) : NULL;
	return is_plain_heap(heap, end, end) ? heap : NULL;
}

struct address_range memory_break_room(struct task *task)
{
	struct mm *mm = task->mm;
	const struct area *heap = heap_before_kept(mm);
	uint64_t limit = mm->kept.end;
	if (!heap || mm->future_flags || !may_end_at(task, limit) ||
	    !area_range_is_free(mm, heap->is.end, limit + GUEST_PAGE_SIZE) ||
	    placement_check_limits(task, &heap->is, limit - heap->is.end))
		return (struct address_range){0};
	uint64_t floor = max_size(heap->is.start + 1, mm->image.heap_start);
	return (struct address_range){max_size(floor, limit - min_size(limit, MAX_KEPT_BYTES)), limit};
}

void memory_follow_break(struct mm *mm, uint64_t moved)
{
	struct area *heap = heap_before_kept(mm);
	if (!heap || moved <= heap->is.start || moved > mm->kept.end)
		return;
	move_end(mm, heap, page_up(moved), mm->kept.end);
	mm->image.heap_end = moved;
}

uint64_t memory_set_break(struct task *task, uint64_t wanted)
{
	SCOPED_MM_LOCK struct mm *mm = mm_lock(task->mm);
	task->late.old_break = mm->image.heap_end;
	if (move_break(task, wanted) == 0)
		mm->image.heap_end = wanted;
	return mm->image.heap_end;
}
