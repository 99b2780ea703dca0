#include "sentry/mm/mm.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "sentry/mm/backing.h"
#include "sentry/mm/map.h"
#include "sentry/task/task.h"
#include "sentry/vfs/aio.h"
#include "sentry/vfs/file.h"

struct mm *mm_create(void)
{
	struct mm *mm = mem_alloc(sizeof(*mm));
	if (mm)
		mm->ref = REF_ONE;
	return mm;
}

struct mm *mm_get(struct mm *mm)
{
	ref_get(&mm->ref);
	return mm;
}

void mm_put(struct mm *mm)
{
	if (!mm || !ref_put(&mm->ref))
		return;
	aio_release_all(mm);
	if (mm->space)
		space_put(mm->space);
	list_for_each_safe(area, &mm->areas, struct area, link)
		area_destroy(area);
	file_put(mm->image.executable);
	mem_free(mm);
}

static int copy_map(struct mm *copy, struct mm *original)
{
	copy->search_top = original->search_top;
	copy->image = original->image;
	file_get(copy->image.executable);
	list_for_each(area, &original->areas, struct area, link) {
		if (area->is.flags & AREA_DONT_FORK)
			continue;
		struct area *twin = area_create(area->is);
		if (!twin)
			return -ENOMEM;
		twin->is.flags &= ~AREA_LOCK_FLAGS;
		area_link(copy, twin);
	}
	return 0;
}

static int fork_memory(struct task *parent, struct mm **mm, struct context **context)
{
	SCOPED_MM struct mm *copy = mm_create();
	if (!copy)
		return -ENOMEM;
	SCOPED_MM_LOCK struct mm *original = mm_lock(parent->mm);
	int error = copy_map(copy, original);
	if (!error)
		error = context_clone(parent->context, false, context);
	if (error)
		return error;
	copy->space = space_get(context_space(*context));
	*mm = TAKE(copy);
	return 0;
}

int mm_clone(struct task *parent, bool share, struct mm **mm, struct context **context)
{
	if (!share)
		return fork_memory(parent, mm, context);
	int error = context_clone(parent->context, true, context);
	if (!error)
		*mm = mm_get(parent->mm);
	return error;
}

static const char *region_name(const struct mm_image *image, const struct mapping *mapping)
{
	if (mapping->backing)
		return mapping->backing->name ? mapping->backing->name : "";
	if (mapping->start < image->heap_end && mapping->end > image->heap_start)
		return "[heap]";
	if (mapping->start <= image->stack_start && mapping->end > image->stack_start)
		return "[stack]";
	return "";
}

static struct mm_region describe(const struct mm *mm, const struct mapping *mapping)
{
	return (struct mm_region){
		.start = mapping->start,
		.end = mapping->end,
		.offset = mapping->offset,
		.protection = mapping->protection,
		.shared = mapping->flags & AREA_SHARED,
		.locked = mapping->flags & AREA_LOCKED,
		.grows_down = mapping->flags & AREA_GROWS_DOWN,
		.droppable = mapping->flags & AREA_DROPPABLE,
		.file = mapping->backing ? mapping->backing->file : NULL,
		.name = region_name(&mm->image, mapping),
		.inode = mapping->backing ? mapping->backing->inode : 0,
	};
}

bool mm_next_region(struct mm *mm, uint64_t address, struct mm_region *out)
{
	const struct platform_layout *layout = platform_layout();
	const struct area *area = area_find(mm, address);
	const struct mm_region candidates[] = {
		area ? describe(mm, &area->is) : (struct mm_region){0},
		{layout->vvar, layout->vvar + layout->vvar_size, .protection = PROT_READ, .name = "[vvar]"},
		{layout->vdso, layout->vdso + layout->vdso_size, .protection = PROT_READ | PROT_EXEC,
		 .name = "[vdso]"},
	};
	const struct mm_region *first = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
		if (candidates[i].end > address && (!first || candidates[i].start < first->start))
			first = &candidates[i];
	}
	if (first)
		*out = *first;
	return first;
}
