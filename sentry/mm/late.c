#include "sentry/mm/late.h"

#include <errno.h>
#include <sys/mman.h>

#include "sentry/mm/backing.h"
#include "sentry/mm/host_map.h"
#include "sentry/mm/map.h"
#include "sentry/task/exit.h"
#include "sentry/task/task.h"

#define SAFE_LENGTH (16 * MIB)
// The host counts more areas than we do: the stub's, and those that only we could join. Its refusal of a new
// mapping can be taken back, so that needs less of a margin than any other change.
#define SAFE_AREA_COUNT 4096

static size_t safe_count_to_map = SAFE_AREA_COUNT;

void late_change_learn_limit(size_t host_areas)
{
	safe_count_to_map = min_size(host_areas, MM_MAX_AREAS) / 4 * 3;
}

void late_change_allow(struct task *task)
{
	task->late = (struct late_change){.allowed = !task->tracee};
}

static bool only_takes_rights(struct mm *mm, const struct memory_change *change)
{
	area_for_each(area, mm, change->address, change->address + change->length) {
		if (change->protection & ~area->is.protection)
			return false;
	}
	return true;
}

// A refusal cannot bring back what the mapping replaced, so then there must be no cause for one but a lack of
// memory, after which Linux too may leave the range empty.
static bool may_map_late(struct mm *mm, const struct memory_change *change, const struct file *file)
{
	if (change->flags & (MAP_SHARED | MAP_POPULATE))
		return false;
	const struct area *old = area_find(mm, change->address);
	if (!old || old->is.start >= change->address + change->length)
		return true;
	return change->length <= SAFE_LENGTH && (!file || (old->is.backing && old->is.backing->file == file));
}

bool late_change_put_off(struct task *task, const struct memory_change *change, const struct file *file)
{
	struct mm *mm = task->mm;
	size_t safe_count = change->kind == MEMORY_MAP ? safe_count_to_map : SAFE_AREA_COUNT;
	if (!task->late.allowed || mm->ref.count > 1 || mm->area_count > safe_count)
		return false;
	task->late.allowed = false;
	task->late.change = *change;
	task->late.pending = change->kind == MEMORY_UNMAP ||
			     (change->kind == MEMORY_PROTECT && only_takes_rights(mm, change)) ||
			     (change->kind == MEMORY_MAP && may_map_late(mm, change, file));
	return task->late.pending;
}

static void take_back(struct task *task, int error)
{
	const struct late_change *late = &task->late;
	SCOPED_MM_LOCK struct mm *mm = mm_lock(task->mm);
	if (late->change.kind != MEMORY_MAP ||
	    map_remove(task, late->change.address, late->change.address + late->change.length)) {
		process_kill(task->process, SIGKILL);
		return;
	}
	if (late->old_break)
		mm->image.heap_end = late->old_break;
	context_set_result(task->context, late->old_break ? (int64_t)late->old_break : error);
}

void late_change_finish(struct task *task)
{
	bool pending = task->late.pending;
	task->late.allowed = task->late.pending = false;
	int error = pending ? host_map_apply(task->context, &task->late.change, 1) : 0;
	if (error)
		take_back(task, error);
}

void late_change_run(struct task *task, struct stop *stop)
{
	task->late.allowed = false;
	if (!task->late.pending) {
		context_run(task->context, stop);
	} else if (context_run_after_change(task->context, &task->late.change, stop)) {
		task->late.pending = false;
	} else {
		*stop = (struct stop){.kind = STOP_INTERRUPT};
	}
}
