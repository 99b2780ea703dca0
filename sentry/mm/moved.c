#include "sentry/mm/moved.h"

#include <sys/mman.h>

#include "sentry/mm/backing.h"
#include "sentry/mm/host_map.h"
#include "sentry/mm/map.h"
#include "sentry/mm/pager.h"
#include "sentry/task/membarrier.h"
#include "sentry/vfs/file.h"

uint64_t mm_moves;

void mm_announce_move(void)
{
	mm_moves++;
	task_interrupt_all();
}

static bool may_have_moved(const struct mapping *mapping)
{
	const struct backing *backing = mapping->backing;
	return (mapping->flags & AREA_SHARED) && backing && backing->file && !backing->pager &&
	       !backing->owns_memory && (backing->forbidden & PROT_WRITE);
}

// Other spaces may share the backing, and have yet to follow.
static void update_backing(struct backing *backing, int protection)
{
	struct mapping_source source;
	if (file_mmap(backing->file, protection, true, &source) < 0)
		return;
	if (source.pager) {
		source.pager->release(source.pager);
	} else if (source.host_fd >= 0 && source.host_fd != backing->host_fd) {
		backing->host_fd = source.host_fd;
		backing->has_moved = true;
	}
}

static int follow(struct task *task, const struct mapping *mapping)
{
	update_backing(mapping->backing, mapping->protection);
	struct memory_change changes[] = {host_map_change(mapping, false),
					  host_map_advice(mapping->start, mapping->end, MADV_DONTFORK)};
	size_t count = mapping->flags & AREA_DONT_FORK ? 2 : 1;
	return mapping->backing->has_moved ? host_map_apply(task->context, changes, count) : 0;
}

void mm_follow_moves(struct task *task)
{
	SCOPED_MM_LOCK struct mm *mm = mm_lock(task->mm);
	list_for_each(area, &mm->areas, struct area, link) {
		// What the process would see there can no longer be told.
		if (may_have_moved(&area->is) && follow(task, &area->is) < 0) {
			process_kill(task->process, SIGKILL);
			return;
		}
	}
}
