#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "base/byte_queue.h"

static void bytes_leave_in_the_order_they_came(void **state)
{
	struct byte_queue queue = {0};
	uint8_t next_in = 0, next_out = 0;
	for (size_t round = 1; round < 2000; round++) {
		size_t size = round * 37 % 500 + 1;
		uint8_t *room = byte_queue_reserve(&queue, size + 9);
		assert_non_null(room);
		for (size_t i = 0; i < size; i++)
			room[i] = next_in++;
		byte_queue_commit(&queue, size);

		size = min_size(round * 91 % 520, queue.length);
		for (size_t i = 0; i < size; i++)
			assert_int_equal((uint8_t)byte_queue_front(&queue)[i], next_out++);
		byte_queue_drop(&queue, size);
	}
	byte_queue_clear(&queue);
}

static void an_empty_queue_holds_no_memory(void **state)
{
	struct byte_queue queue = {0};
	size_t before = mem_in_use();
	assert_non_null(byte_queue_reserve(&queue, 100));
	byte_queue_commit(&queue, 0);
	assert_int_equal(mem_in_use(), before);
	assert_int_equal(byte_queue_add(&queue, "abc", 3), 0);
	byte_queue_drop(&queue, 3);
	assert_int_equal(mem_in_use(), before);
}

static void failing_to_grow_loses_nothing(void **state)
{
	static const char large[4096];
	struct byte_queue queue = {0};
	assert_int_equal(byte_queue_add(&queue, "abc", 3), 0);
	mem_fail_at(1);
	assert_int_equal(byte_queue_add(&queue, large, sizeof(large)), -ENOMEM);
	assert_null(byte_queue_reserve(&queue, SIZE_MAX));
	assert_int_equal(queue.length, 3);
	assert_memory_equal(byte_queue_front(&queue), "abc", 3);
	byte_queue_clear(&queue);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bytes_leave_in_the_order_they_came),
		cmocka_unit_test(an_empty_queue_holds_no_memory),
		cmocka_unit_test(failing_to_grow_loses_nothing),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
