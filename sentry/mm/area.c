#include "sentry/mm/area.h"

#include <sys/mman.h>

enum {
	LOWER,
	HIGHER,
};

bool mapping_is_data(const struct mapping *mapping)
{
	return (mapping->protection & PROT_WRITE) && !(mapping->flags & (AREA_SHARED | AREA_GROWS_DOWN));
}

// `change` wraps to subtract.
static void account(struct mm_totals *totals, const struct mapping *mapping, uint64_t change)
{
	totals->mapped += change;
	totals->peak_mapped = max_size(totals->peak_mapped, totals->mapped);
	if (mapping->flags & AREA_LOCKED)
		totals->locked += change;
	if (mapping->flags & AREA_GROWS_DOWN)
		totals->stack += change;
	else if (mapping_is_data(mapping))
		totals->data += change;
	else if (mapping->protection & PROT_EXEC)
		totals->code += change;
}

// The gap below an area is [gap_start, gap_end), which may be empty or reversed.
static uint64_t gap_start(const struct area *area)
{
	const struct area *previous = area_previous(area);
	return previous ? previous->is.end : 0;
}

static uint64_t gap_end(const struct area *area)
{
	uint64_t guard = area->is.flags & AREA_GROWS_DOWN ? STACK_GUARD_GAP : 0;
	return area->is.start - min_size(guard, area->is.start);
}

static int height_of(const struct area *area)
{
	return area ? area->height : 0;
}

static void summarise(struct area *area)
{
	area->height = 1;
	area->largest_gap = gap_end(area) - min_size(gap_start(area), gap_end(area));
	for (int side = LOWER; side <= HIGHER; side++) {
		const struct area *child = area->child[side];
		if (!child)
			continue;
		area->height = (int)max_i64(area->height, child->height + 1);
		area->largest_gap = max_size(area->largest_gap, child->largest_gap);
	}
}

static void set_child(struct area *parent, int side, struct area *child)
{
	parent->child[side] = child;
	if (child)
		child->parent = parent;
}

static void replace(struct mm *mm, const struct area *old, struct area *successor)
{
	struct area *parent = old->parent;
	*(parent ? &parent->child[parent->child[HIGHER] == old] : &mm->root) = successor;
	if (successor)
		successor->parent = parent;
}

// Lifts the child on `side` into the place of `area`, and returns it.
static struct area *rotate(struct mm *mm, struct area *area, int side)
{
	struct area *lifted = area->child[side];
	replace(mm, area, lifted);
	set_child(area, side, lifted->child[!side]);
	set_child(lifted, !side, area);
	summarise(area);
	summarise(lifted);
	return lifted;
}

// Restores balance and summaries from `area` up to the root.
static void repair(struct mm *mm, struct area *area)
{
	for (; area; area = area->parent) {
		summarise(area);
		int side = height_of(area->child[HIGHER]) > height_of(area->child[LOWER]);
		struct area *taller = area->child[side];
		if (!taller || taller->height - height_of(area->child[!side]) < 2)
			continue;
		if (height_of(taller->child[!side]) > height_of(taller->child[side]))
			rotate(mm, taller, !side);
		area = rotate(mm, area, side);
	}
}

struct area *area_find(struct mm *mm, uint64_t address)
{
	struct area *found = mm->last_found;
	if (found && found->is.start <= address && address < found->is.end)
		return found;

	found = NULL;
	for (struct area *area = mm->root; area; area = area->child[area->is.end <= address]) {
		if (area->is.end <= address)
			continue;
		found = area;
		if (area->is.start <= address)
			break;
	}
	mm->last_found = found;
	return found;
}

struct area *area_at(struct mm *mm, uint64_t address)
{
	struct area *area = area_find(mm, address);
	return area && area->is.start <= address ? area : NULL;
}

static void forget_kept_pages_under(struct mm *mm, const struct mapping *mapping)
{
	if (mapping->start < mm->kept.end && mapping->end > mm->kept.start)
		mm->kept = (struct address_range){0};
}

void area_link(struct mm *mm, struct area *area)
{
	forget_kept_pages_under(mm, &area->is);
	struct area *next = NULL;
	struct area **slot = &mm->root;
	*area = (struct area){.is = area->is};
	while (*slot) {
		area->parent = *slot;
		int side = area->is.start > area->parent->is.start;
		if (side == LOWER)
			next = area->parent;
		slot = &area->parent->child[side];
	}
	*slot = area;
	list_insert_before(&mm->areas, next ? &next->link : NULL, &area->link);
	ASSERT(gap_start(area) <= area->is.start && (!next || area->is.end <= next->is.start));
	repair(mm, area);
	repair(mm, next);
	mm->area_count++;
	account(&mm->totals, &area->is, mapping_length(&area->is));
}

void area_unlink(struct mm *mm, struct area *area)
{
	struct area *next = area_next(area);
	struct area *lowest_changed = area->parent;
	list_remove(&area->link);
	if (!area->child[LOWER] || !area->child[HIGHER]) {
		replace(mm, area, area->child[!area->child[LOWER]]);
	} else {
		// `next` is the leftmost node on the higher side, and takes this one's place.
		lowest_changed = next->parent == area ? next : next->parent;
		replace(mm, next, next->child[HIGHER]);
		replace(mm, area, next);
		set_child(next, LOWER, area->child[LOWER]);
		set_child(next, HIGHER, area->child[HIGHER]);
	}
	repair(mm, lowest_changed);
	repair(mm, next);
	mm->last_found = NULL;
	mm->area_count--;
	account(&mm->totals, &area->is, -mapping_length(&area->is));
}

void area_update(struct mm *mm, struct area *area, struct mapping mapping)
{
	forget_kept_pages_under(mm, &mapping);
	account(&mm->totals, &area->is, -mapping_length(&area->is));
	area->is = mapping;
	account(&mm->totals, &area->is, mapping_length(&area->is));
	repair(mm, area);
	repair(mm, area_next(area));
}

static uint64_t fit(uint64_t start, uint64_t end, uint64_t length)
{
	return end > start && end - start >= length ? end - length : 0;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as a balanced tree of MM_MAX_AREAS nodes
static uint64_t search(const struct area *area, uint64_t length, uint64_t low, uint64_t high)
{
	if (!area || area->largest_gap < length)
		return 0;
	uint64_t found = area->is.end < high ? search(area->child[HIGHER], length, low, high) : 0;
	if (!found)
		found = fit(max_size(gap_start(area), low), min_size(gap_end(area), high), length);
	if (!found && area->is.start > low)
		found = search(area->child[LOWER], length, low, high);
	return found;
}

uint64_t area_find_gap(struct mm *mm, uint64_t length, uint64_t low, uint64_t high)
{
	const struct area *last = list_last(&mm->areas, struct area, link);
	uint64_t found = fit(max_size(last ? last->is.end : 0, low), high, length);
	return found ? found : search(mm->root, length, low, high);
}

bool area_range_is_free(struct mm *mm, uint64_t start, uint64_t end)
{
	const struct area *next = area_find(mm, start);
	return !next || end <= gap_end(next);
}
