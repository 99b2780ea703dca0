// Edits of ranges that keep the Sentry's map and the host's in step. Each makes its allocations first, then
// changes the host, and only then the map, so a failure leaves the two alike. The caller holds the map's lock
// and passes page-aligned ranges. All but the checks may sleep.
#pragma once

#include "platform/platform.h"
#include "sentry/mm/area.h"

static inline struct mm *mm_lock(struct mm *mm)
{
	fiber_mutex_lock(&mm->lock);
	return mm;
}

static inline void mm_unlock(struct mm **mm)
{
	fiber_mutex_unlock(&(*mm)->lock);
}
#define SCOPED_MM_LOCK __attribute__((cleanup(mm_unlock), unused))

static inline bool is_page_aligned(uint64_t value)
{
	return value % GUEST_PAGE_SIZE == 0;
}

static inline uint64_t page_down(uint64_t value)
{
	return align_down(value, GUEST_PAGE_SIZE);
}

static inline uint64_t page_up(uint64_t value)
{
	return align_up(value, GUEST_PAGE_SIZE);
}

// Where a range of whole pages ends. -EINVAL if it starts inside a page, or wraps.
MUST_CHECK int page_range_end(uint64_t address, uint64_t length, uint64_t *end);

// Before the host maps it or gives it this protection: has its backing's pager, if any, make the bytes ready.
MUST_CHECK int map_prepare(const struct mapping *mapping);
// Has the pagers write back what was stored in the range.
MUST_CHECK int map_write_back(struct mm *mm, uint64_t start, uint64_t end);

// ---- The Sentry's map alone

// An unlinked area with its own reference to the backing; NULL on failure.
MUST_CHECK struct area *area_create(struct mapping mapping);
// Takes NULL.
void area_destroy(struct area *area);

// Makes `start` and `end` fall between areas. 0 or -ENOMEM.
MUST_CHECK int map_split(struct mm *mm, uint64_t start, uint64_t end);
// Joins alike neighbours in and around the range.
void map_merge(struct mm *mm, uint64_t start, uint64_t end);
// Drops the areas of a range that has been split.
void map_drop(struct mm *mm, uint64_t start, uint64_t end);
// Puts `area` in place of what is in its range, which has been split.
void map_replace(struct mm *mm, struct area *area);

// ---- Checks

// Gives 0 or why the mapping refuses an operation.
typedef int mapping_check(const struct mapping *mapping, int argument);
// Sets `reach` to the end of the run of areas from `start` that pass `check`, if there is one. Gives 0 if
// that is `end`, and else what stopped it: the check's error, or -ENOMEM for a hole.
int map_survey(struct mm *mm, uint64_t start, uint64_t end, mapping_check *check, int argument,
	       uint64_t *reach);
// How many bytes of the range lie in areas that have all of `flags`.
uint64_t map_count(struct mm *mm, uint64_t start, uint64_t end, unsigned flags);

// ---- Both maps

// Replaces whatever is in the range. -EPERM if any of that is sealed.
MUST_CHECK int map_install(struct task *task, struct mapping mapping, bool populate);
MUST_CHECK int map_remove(struct task *task, uint64_t start, uint64_t end);

#define PROTECTION_UNCHANGED (-1)

struct map_edit {
	int protection;
	unsigned clear, set; // enum area_flag
	int advice;          // tells the host of the flags; 0 if it need not know
};

// Changes the attributes of every area in a range, which has no holes if the host must know.
MUST_CHECK int map_edit(struct task *task, uint64_t start, uint64_t end, struct map_edit edit);
