// A set of a file's bytes, as ranges in order that neither overlap nor touch. A zeroed set is empty.
#pragma once

#include <sys/types.h>

#include "base/macros.h"

struct range {
	off_t start, end;
};

#define WHOLE_FILE ((struct range){0, INT64_MAX})

struct ranges {
	struct range *items;
	size_t count;
};

static inline bool range_is_empty(struct range range)
{
	return range.start >= range.end;
}

static inline size_t range_size(struct range range)
{
	return (size_t)(range.end - range.start);
}

// 0 or -ENOMEM.
MUST_CHECK int ranges_add(struct ranges *set, struct range added);
// The first part of `within` that is in the set, or that is not. If there is none, an empty one at its end.
struct range ranges_first(const struct ranges *set, struct range within);
struct range ranges_first_gap(const struct ranges *set, struct range within);
void ranges_free(struct ranges *set);

// Declares `part`, and visits each part of `within` that is in the set.
#define ranges_for_each(part, set, within) \
	for (struct range part = ranges_first(set, within); !range_is_empty(part); \
	     (part) = ranges_first(set, (struct range){(part).end, (within).end}))
