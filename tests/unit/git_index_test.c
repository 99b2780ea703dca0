// Indexes that git itself would not write. tests/e2e/test_leads.py has those that it would.
#include <endian.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "gofer/fs/git/index.h"

#define FILE_MODE (S_IFREG | 0644)

static void add_number(struct buffer *out, uint32_t number)
{
	buffer_add_u32(out, htobe32(number));
}

static void add_zeros(struct buffer *out, size_t count)
{
	while (count--)
		buffer_add_u8(out, 0);
}

static void add_entry(struct buffer *out, const char *name)
{
	size_t start = out->length;
	add_zeros(out, 24);
	add_number(out, FILE_MODE);
	add_zeros(out, 32);
	buffer_add_u16(out, htobe16((uint16_t)strlen(name)));
	buffer_add_text(out, name);
	add_zeros(out, 8 - (out->length - start) % 8);
}

static struct buffer index_of(uint32_t count, const char *name)
{
	struct buffer index = {0};
	buffer_add_text(&index, "DIRC");
	add_number(&index, 2);
	add_number(&index, count);
	add_entry(&index, name);
	return index;
}

static bool is_harmless(uint32_t count, const char *name)
{
	SCOPED_BUFFER struct buffer index = index_of(count, name);
	return git_index_is_harmless(&index);
}

static void a_path_must_stay_in_the_worktree(void **state)
{
	const char *const astray[] = {"/a", "../a", "a/../../b", ".git/config", "a//.GiT/hooks/b"};
	const char *const harmless[] = {"a", "..a/b..", ".github/a", "a.git/config"};
	for (size_t i = 0; i < ARRAY_SIZE(astray); i++)
		assert_false(is_harmless(1, astray[i]));
	for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
		assert_true(is_harmless(1, harmless[i]));
}

static void a_count_that_is_too_high_hides_nothing(void **state)
{
	assert_false(is_harmless(1000, "../a"));
}

static void a_path_that_only_longer_hashes_show_is_found(void **state)
{
	assert_false(is_harmless(1, "0123456789\1\1../a"));
	assert_false(is_harmless(1, "0123456789\1\1/usr/a"));
	assert_true(is_harmless(1, "migration_01/schema.sql"));
	assert_true(is_harmless(1, "0123456789\1\1up/a"));
}

static bool table_is_harmless(const char *name)
{
	SCOPED_BUFFER struct buffer index = index_of(1, "a");
	uint32_t offset = (uint32_t)index.length;
	add_entry(&index, name);
	buffer_add_text(&index, "IEOT");
	const uint32_t table[] = {12, 1, offset, 1};
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		add_number(&index, table[i]);
	return git_index_is_harmless(&index);
}

static void a_path_that_only_the_table_of_offsets_leads_to_is_found(void **state)
{
	assert_false(table_is_harmless("../a"));
	assert_true(table_is_harmless("up/a"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_path_must_stay_in_the_worktree),
		cmocka_unit_test(a_count_that_is_too_high_hides_nothing),
		cmocka_unit_test(a_path_that_only_longer_hashes_show_is_found),
		cmocka_unit_test(a_path_that_only_the_table_of_offsets_leads_to_is_found),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
