// Which syscall sites are rewritten, and into what.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "sentry/shortcut/trampoline.h"

#define SITE 0x500000ULL
#define ADDRESS 0x400040ULL

static struct trampoline trampoline;
static uint8_t jump[JUMP_SIZE];

static bool build(const char *bytes, size_t size, uint64_t number, uint64_t address)
{
	uint8_t code[SITE_BYTES];
	memset(code, 0x90, sizeof code);
	memcpy(code + SITE_BYTES - size, bytes, size);
	return trampoline_build(code, SITE, number, address, 0x7000, &trampoline, jump);
}

#define BUILD(bytes, number) build(bytes, sizeof(bytes) - 1, number, ADDRESS)

static uint64_t target_of(const uint8_t *field, uint64_t next_instruction)
{
	int32_t distance;
	memcpy(&distance, field, sizeof distance);
	return next_instruction + (uint64_t)distance;
}

static void test_the_load_of_the_number_is_replaced(void **state)
{
	assert_true(BUILD("\xb8\x6e\0\0\0\x0f\x05", 0x6e));
	assert_int_equal(target_of(jump + 1, SITE - 2), ADDRESS);
	assert_memory_equal(trampoline.code, "\xb8\x6e\0\0\0", 5);
	assert_int_equal(target_of(trampoline.code + 8, ADDRESS + 12), SITE);
	assert_int_equal(trampoline_original(&trampoline, ADDRESS, 0), SITE - 7);
	assert_int_equal(trampoline_original(&trampoline, ADDRESS, 12), SITE - 2);
}

static void test_operands_and_branches_keep_their_targets(void **state)
{
	assert_true(BUILD("\x80\x3d\x10\0\0\0\0\x74\x17\x31\xc0\x0f\x05", 0));
	uint64_t origin = SITE - 13;
	assert_int_equal(target_of(trampoline.code + 2, ADDRESS + 7), origin + 7 + 0x10);
	assert_int_equal(trampoline_original(&trampoline, ADDRESS, 9 + trampoline.code[8]),
			 origin + 9 + 0x17);
}

static void test_doubtful_sites_are_left_alone(void **state)
{
	assert_false(BUILD("\xb8\x6e\0\0\0\x0f\x05", 0x27));          // another call's number
	assert_false(BUILD("\x41\xb8\x01\0\0\0\x0f\x05", 1));         // mov $1, %r8d
	assert_false(BUILD("\xc7\x45\xb8\x01\0\0\0\x0f\x05", 1));     // movl $1, -0x48(%rbp)
	assert_false(BUILD("\xc7\x44\x24\xb8\x01\0\0\0\x0f\x05", 1)); // movl $1, -0x48(%rsp)
	assert_false(BUILD("\xb8\x01\0\0\0\xcd\x80", 1));
	assert_false(build("\xb8\x01\0\0\0\x0f\x05", 7, 1, SITE + (1ULL << 32)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_load_of_the_number_is_replaced),
		cmocka_unit_test(test_operands_and_branches_keep_their_targets),
		cmocka_unit_test(test_doubtful_sites_are_left_alone),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
