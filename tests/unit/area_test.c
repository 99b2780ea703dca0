// The tree of areas, against a plain array of pages.
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "sentry/mm/area.h"

#include <cmocka.h>

#define PAGES 512
#define STEPS 20000

static struct area *owners[PAGES];

static uint64_t pick(uint64_t below)
{
	static unsigned seed = 1;
	return (uint64_t)rand_r(&seed) % below;
}

static uint64_t highest_gap(uint64_t length, uint64_t low, uint64_t high)
{
	uint64_t run = 0;
	for (uint64_t page = high; page-- > low;) {
		run = owners[page] ? 0 : run + 1;
		if (run == length)
			return page;
	}
	return 0;
}

static void set_owner(const struct area *area, struct area *owner)
{
	for (uint64_t address = area->is.start; address < area->is.end; address += GUEST_PAGE_SIZE)
		owners[address / GUEST_PAGE_SIZE] = owner;
}

static void add(struct mm *mm, uint64_t page, uint64_t length)
{
	struct area *area = test_calloc(1, sizeof(*area));
	area->is =
		(struct mapping){.start = page * GUEST_PAGE_SIZE, .end = (page + length) * GUEST_PAGE_SIZE};
	area_link(mm, area);
	set_owner(area, area);
}

static void drop(struct mm *mm, struct area *area)
{
	area_unlink(mm, area);
	set_owner(area, NULL);
	test_free(area);
}

static void drop_all(struct mm *mm)
{
	while (mm->root)
		drop(mm, mm->root);
	assert_int_equal(mm->area_count, 0);
	assert_int_equal(mm->totals.mapped, 0);
}

static void searches_agree_with_a_scan(void **state)
{
	struct mm mm = {0};
	for (int step = 0; step < STEPS; step++) {
		uint64_t low = 1 + pick(PAGES - 1);
		uint64_t high = low + pick(PAGES - low + 1);
		uint64_t length = 1 + pick(6);
		uint64_t page = highest_gap(length, low, high);
		assert_int_equal(area_find_gap(&mm, length * GUEST_PAGE_SIZE, low * GUEST_PAGE_SIZE,
					       high * GUEST_PAGE_SIZE),
				 page * GUEST_PAGE_SIZE);
		if (page)
			add(&mm, page, length);

		page = pick(PAGES);
		assert_ptr_equal(area_at(&mm, page * GUEST_PAGE_SIZE), owners[page]);
		if (owners[page])
			drop(&mm, owners[page]);
	}
	drop_all(&mm);
}

static void tree_stays_shallow_when_filled_in_order(void **state)
{
	struct mm mm = {0};
	for (uint64_t page = PAGES - 1; page > 0; page--)
		add(&mm, page, 1);
	assert_int_equal(mm.root->height, 9);
	drop_all(&mm);
}

static void gap_below_a_stack_is_not_handed_out(void **state)
{
	struct mm mm = {0};
	struct area stack = {.is = {.start = GIB, .end = GIB + MIB, .flags = AREA_GROWS_DOWN}};
	area_link(&mm, &stack);
	assert_int_equal(area_find_gap(&mm, MIB, MIB, stack.is.end), GIB - STACK_GUARD_GAP - MIB);
	assert_false(area_range_is_free(&mm, GIB - MIB, GIB));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(searches_agree_with_a_scan),
		cmocka_unit_test(tree_stays_shallow_when_filled_in_order),
		cmocka_unit_test(gap_below_a_stack_is_not_handed_out),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
