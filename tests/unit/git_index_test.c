// Indexes that git itself would not write. tests/e2e/test_leads.py has those that it would.
#include <endian.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "gofer/fs/git/check.h"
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

static void add_entry(struct buffer *out, const char *name, mode_t mode)
{
	size_t start = out->length;
	add_zeros(out, 24);
	add_number(out, mode);
	add_zeros(out, 32);
	buffer_add_u16(out, htobe16((uint16_t)strlen(name)));
	buffer_add_text(out, name);
	add_zeros(out, 8 - (out->length - start) % 8);
}

static struct buffer index_of(uint32_t count, const char *name, mode_t mode)
{
	struct buffer index = {0};
	buffer_add_text(&index, "DIRC");
	add_number(&index, 2);
	add_number(&index, count);
	add_entry(&index, name, mode);
	return index;
}

static enum git_index_verdict verdict_on(uint32_t count, const char *name)
{
	SCOPED_BUFFER struct buffer index = index_of(count, name, FILE_MODE);
	return git_index_judge(&index);
}

static void a_path_must_stay_in_the_worktree(void **state)
{
	const char *const astray[] = {"/a", "../a", "a/../../b", ".git/config", "a//.GiT/hooks/b"};
	const char *const harmless[] = {"a", "..a/b..", ".github/a", "a.git/config"};
	for (size_t i = 0; i < ARRAY_SIZE(astray); i++)
		assert_int_equal(verdict_on(1, astray[i]), GIT_INDEX_ASTRAY);
	for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
		assert_int_equal(verdict_on(1, harmless[i]), GIT_INDEX_HARMLESS);
}

static void a_count_that_is_too_high_hides_nothing(void **state)
{
	assert_int_equal(verdict_on(1000, "../a"), GIT_INDEX_ASTRAY);
}

static void a_path_that_only_longer_hashes_show_is_found(void **state)
{
	assert_int_equal(verdict_on(1, "0123456789\1\1../a"), GIT_INDEX_ASTRAY);
	assert_int_equal(verdict_on(1, "0123456789\1\1/usr/a"), GIT_INDEX_ASTRAY);
	assert_int_equal(verdict_on(1, "migration_01/schema.sql"), GIT_INDEX_HARMLESS);
	assert_int_equal(verdict_on(1, "0123456789\1\1up/a"), GIT_INDEX_HARMLESS);
}

static enum git_index_verdict verdict_on_table(const char *name)
{
	SCOPED_BUFFER struct buffer index = index_of(1, "a", FILE_MODE);
	uint32_t offset = (uint32_t)index.length;
	add_entry(&index, name, FILE_MODE);
	buffer_add_text(&index, "IEOT");
	const uint32_t table[] = {12, 1, offset, 1};
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		add_number(&index, table[i]);
	return git_index_judge(&index);
}

static void a_path_that_only_the_table_of_offsets_leads_to_is_found(void **state)
{
	assert_int_equal(verdict_on_table("../a"), GIT_INDEX_ASTRAY);
	assert_int_equal(verdict_on_table("up/a"), GIT_INDEX_HARMLESS);
}

static void only_the_host_can_make_it_sparse(void **state)
{
	SCOPED_BUFFER struct buffer sparse = index_of(1, "a/", S_IFDIR), full = index_of(1, "a/b", FILE_MODE),
				    copy = {0};
	struct git_check check = {.role = GIT_INDEX};
	assert_false(git_checked_copy(&check, &sparse, &full, &copy));
	assert_true(git_checked_copy(&check, &sparse, &sparse, &copy) && buffer_equal(&copy, &sparse));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_path_must_stay_in_the_worktree),
		cmocka_unit_test(a_count_that_is_too_high_hides_nothing),
		cmocka_unit_test(a_path_that_only_longer_hashes_show_is_found),
		cmocka_unit_test(a_path_that_only_the_table_of_offsets_leads_to_is_found),
		cmocka_unit_test(only_the_host_can_make_it_sparse),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
