#include "sentry/fs/gofer/cache/ranges.h"

#include <string.h>

#include "base/alloc.h"
#include "base/array.h"

// The index of the first range that ends after `offset`.
static size_t search(const struct ranges *set, off_t offset)
{
	size_t low = 0, high = set->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (set->items[middle].end > offset)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

int ranges_add(struct ranges *set, struct range added)
{
	if (range_is_empty(added))
		return 0;
	if (array_reserve(&set->items, set->count + 1, sizeof *set->items) < 0)
		return -ENOMEM;
	size_t first = search(set, added.start - 1), after = first;
	for (; after < set->count && set->items[after].start <= added.end; after++) {
		added.start = min_i64(added.start, set->items[after].start);
		added.end = max_i64(added.end, set->items[after].end);
	}
	memmove(&set->items[first + 1], &set->items[after], (set->count - after) * sizeof *set->items);
	set->items[first] = added;
	set->count = set->count + 1 - (after - first);
	return 0;
}

struct range ranges_first(const struct ranges *set, struct range within)
{
	size_t index = search(set, within.start);
	if (range_is_empty(within) || index == set->count || set->items[index].start >= within.end)
		return (struct range){within.end, within.end};
	struct range found = set->items[index];
	return (struct range){max_i64(found.start, within.start), min_i64(found.end, within.end)};
}

struct range ranges_first_gap(const struct ranges *set, struct range within)
{
	struct range part = ranges_first(set, within);
	if (part.start <= within.start)
		within.start = part.end;
	return (struct range){within.start, ranges_first(set, within).start};
}

void ranges_free(struct ranges *set)
{
	mem_free(set->items);
	*set = (struct ranges){0};
}
