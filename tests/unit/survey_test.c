// A workload can use up the gofer's descriptors, and must gain nothing by that.
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "gofer/fs/guard/links.h"
#include "gofer/fs/guard/survey.h"
#include "run/changes/disk.h"
#include "tests/unit/temporary_tree.h"

static char top[PATH_MAX];
static struct grant grant = {top, GRANT_WRITE, true, GRANT_PLAIN};
static const struct file_policy policy = {&grant, .count = 1};
static int opens_left; // before the one that fails

static int open_or_fail(const struct guards *guards, const char *path, int flags)
{
	return opens_left-- == 0 ? -EMFILE : disk_open(AT_FDCWD, path, flags);
}

static int make_tree(void **state)
{
	if (temporary_tree_make("/tmp", top) < 0 || chdir(top) < 0)
		return -1;
	const char *const folders[] = {".git", "app", "node_modules", "node_modules/a",
				       "node_modules/a/.vscode"};
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		assert_int_equal(mkdir(folders[i], 0700), 0);
	FILE *config = fopen(".git/config", "we");
	assert_non_null(config);
	fputs("[core]\nhooksPath = tools\n", config);
	return fclose(config) || symlink("../env", "app/.envrc");
}

static int remove_tree(void **state)
{
	return temporary_tree_remove(top);
}

static bool covers(const struct guards *guards, const char *name)
{
	SCOPED_MEM char *path = mem_printf("%s/%s", top, name);
	return guards_cover(guards, path, S_IFREG);
}

static void a_survey_that_lacks_a_descriptor_fails_and_can_be_repeated(void **state)
{
	const struct survey_plan plan = {.folders = SURVEY_FOLDERS};
	for (int failing = 0;; failing++) {
		SCOPED_GUARDS struct guards guards = {&policy, .open = open_or_fail};
		opens_left = failing;
		int error = survey_tree(&guards, top, plan);
		assert_int_equal(error, opens_left < 0 ? -ENFILE : 0);
		opens_left = -1;
		assert_int_equal(survey_tree(&guards, top, plan), 0);
		assert_true(covers(&guards, "env") && covers(&guards, "tools/pre-commit"));
		assert_false(covers(&guards, "app/code"));
		if (!error)
			break;
	}
}

static void a_symlink_is_not_let_through_for_want_of_a_descriptor(void **state)
{
	SCOPED_MEM char *link = mem_printf("%s/docs", top);
	for (int failing = 0; failing == 0 || opens_left < 0; failing++) {
		SCOPED_GUARDS struct guards guards = {&policy, .open = open_or_fail};
		opens_left = failing;
		assert_int_not_equal(links_judge(&guards, link, "node_modules/a"), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_survey_that_lacks_a_descriptor_fails_and_can_be_repeated),
		cmocka_unit_test(a_symlink_is_not_let_through_for_want_of_a_descriptor),
	};
	return cmocka_run_group_tests(tests, make_tree, remove_tree);
}
