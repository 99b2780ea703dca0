// The areas of an address space, in a list by address and in a balanced tree that also knows the largest gap
// below each node. Finding an area or a gap takes logarithmic time. Nothing here touches the host or sleeps.
#pragma once

#include "base/list.h"
#include "platform/x86_64.h"
#include "sentry/mm/mm.h"

// Kept free below an area that grows down.
#define STACK_GUARD_GAP MIB

enum area_flag {
	AREA_SHARED = 1 << 0,
	AREA_GROWS_DOWN = 1 << 1,
	AREA_NO_RESERVE = 1 << 2,
	AREA_LOCKED = 1 << 3,
	AREA_LOCKED_ON_FAULT = 1 << 4,
	AREA_SEALED = 1 << 5,
	AREA_DONT_FORK = 1 << 6,
	AREA_WIPE_ON_FORK = 1 << 7,
	AREA_DROPPABLE = 1 << 8,
};

#define AREA_LOCK_FLAGS (AREA_LOCKED | AREA_LOCKED_ON_FAULT)

// What is mapped where.
struct mapping {
	uint64_t start, end;
	int protection;
	unsigned flags;          // enum area_flag
	struct backing *backing; // NULL for private, anonymous memory
	uint64_t offset;         // of `start`, within the backing
};

struct area {
	struct mapping is; // while linked, changed only through area_update
	struct list_node link;
	struct area *parent, *child[2];
	uint64_t largest_gap;
	int height;
};

static inline uint64_t mapping_length(const struct mapping *mapping)
{
	return mapping->end - mapping->start;
}

// Where `address` lies within the backing.
static inline uint64_t mapping_offset_at(const struct mapping *mapping, uint64_t address)
{
	return mapping->backing ? mapping->offset + (address - mapping->start) : 0;
}

// Whether it counts against RLIMIT_DATA.
bool mapping_is_data(const struct mapping *mapping);

// The first area that ends above `address`, or NULL.
struct area *area_find(struct mm *mm, uint64_t address);
// The area that holds `address`, or NULL.
struct area *area_at(struct mm *mm, uint64_t address);

static inline struct area *area_next(const struct area *area)
{
	return list_next(area, struct area, link);
}

static inline struct area *area_previous(const struct area *area)
{
	return list_item(area->link.previous, struct area, link);
}

// Declares `area`, and visits each that overlaps [from, to).
#define area_for_each(area, mm, from, to) \
	for (struct area *area = area_find(mm, from); (area) && (area)->is.start < (to); \
	     (area) = area_next(area))

// Its range must be free.
void area_link(struct mm *mm, struct area *area);
void area_unlink(struct mm *mm, struct area *area);
// The new range must not reach into or past a neighbour.
void area_update(struct mm *mm, struct area *area, struct mapping mapping);

// The highest address at which `length` bytes fit within [low, high), or 0.
uint64_t area_find_gap(struct mm *mm, uint64_t length, uint64_t low, uint64_t high);
// Whether [start, end) is unmapped and outside every stack's guard gap.
bool area_range_is_free(struct mm *mm, uint64_t start, uint64_t end);
