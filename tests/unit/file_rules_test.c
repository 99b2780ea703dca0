// Globs, and the denied and protected paths that are made of them.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "policy/file_rules.h"
#include "policy/glob.h"

#define SCOPED_FILES __attribute__((cleanup(file_policy_free)))

static void globs_follow_gitignore(void **state)
{
	static const struct {
		const char *glob, *path;
		bool matches;
	} cases[] = {
		{".env", "a/b/.env", true},  {".env", "a/.envrc", false}, {"./.env", ".env", true},
		{"./.env", "a/.env", false}, {"a/b", "x/a/b", false},     {"a/*", "a/b", true},
		{"a/*", "a/b/c", false},     {"a/**", "a", false},        {"a/**", "a/b/c", true},
		{"**/a/b", "a/b", true},     {"**/a/b", "a/a/b", true},   {"a/**/b", "a/b", true},
		{"a/**/b", "a/x/y/b", true}, {"a/**/b", "a/b/c", false},  {"*a*b", "aabab", true},
		{"*a*b", "aaba", false},     {"?", "\xc3\xa9", true},     {"a?", "a", false},
		{"[a-c]x", "bx", true},      {"[!a-c]x", "bx", false},    {"[]-]", "-", true},
		{"[[:digit:]x]", "7", true}, {"\\*", "*", true},          {"\\*", "a", false},
		{"build/", "build", false},  {"a", "A", false},           {"\xff", "\xfe", false},
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_null(glob_problem(cases[i].glob));
		if (glob_matches(cases[i].glob, cases[i].path, strlen(cases[i].path), 0) != cases[i].matches)
			fail_msg("%s against %s", cases[i].glob, cases[i].path);
	}
	assert_true(glob_matches("build/", "a/build", 7, GLOB_IS_FOLDER));
	const char *const broken[] = {"", "/", "a//b", "a/./b", "[a", "a\\"};
	for (size_t i = 0; i < ARRAY_SIZE(broken); i++)
		assert_non_null(glob_problem(broken[i]));
}

static void a_glob_of_many_stars_ends(void **state)
{
	char name[4000] = "";
	memset(name, 'a', sizeof(name) - 1);
	assert_false(glob_matches("*a*a*a*a*a*a*a*a*a*a*a*a*b", name, strlen(name), 0));
	for (size_t i = 1; i < sizeof(name) - 1; i += 2)
		name[i] = '/';
	assert_false(glob_matches("**/a/**/a/**/a/**/a/**/a/**/a/**/b", name, strlen(name), 0));
}

static void grant(struct file_policy *files, const char *path, enum grant_access access, enum grant_role role)
{
	assert_int_equal(file_policy_add(files, path, access, true), 0);
	files->grants[files->count - 1].role = role;
}

static void add(struct strings *list, const char *text)
{
	assert_int_equal(strings_add(list, text), 0);
}

static bool denies(const struct file_policy *files, const char *path)
{
	return file_rule_denying(files, path, false).text;
}

static bool protects(const struct file_policy *files, const char *path)
{
	return file_rule_protecting(files, path, false).text;
}

static void denials_are_anchored_at_each_grant(void **state)
{
	SCOPED_FILES struct file_policy files = {0};
	grant(&files, "/usr", GRANT_READ, GRANT_SYSTEM);
	grant(&files, "/p", GRANT_WRITE, GRANT_PLAIN);
	grant(&files, "/p/sub", GRANT_READ, GRANT_PLAIN);
	add(&files.deny, "keys/live");
	add(&files.deny, "/usr/games");
	assert_true(denies(&files, "/p/keys/live/a") && denies(&files, "/p/sub/keys/LIVE") &&
		    denies(&files, "/usr/games/a"));
	assert_false(denies(&files, "/p/other/keys/live") || denies(&files, "/usr/keys/live"));
	assert_true(file_rules_may_deny_below(&files, "/p/keys") &&
		    file_rules_may_deny_below(&files, "/usr"));
	assert_false(file_rules_may_deny_below(&files, "/p/other"));

	add(&files.deny, "*.pem");
	add(&files.deny, "!public.pem");
	add(&files.undeny, "*.pem");
	assert_true(denies(&files, "/p/a.pem") && denies(&files, "/p/keys/live/public.pem"));
	assert_false(denies(&files, "/p/public.pem"));
}

static void a_credential_opens_to_a_grant_that_names_it(void **state)
{
	SCOPED_FILES struct file_policy files = {0};
	grant(&files, "/h", GRANT_READ, GRANT_PLAIN);
	grant(&files, "/h/.aws", GRANT_READ, GRANT_PLAIN);
	add(&files.credentials, "/h/.aws");
	add(&files.credentials, "/h/.config/gh");
	assert_true(denies(&files, "/h/.config/gh/hosts.yml") &&
		    file_rules_may_deny_below(&files, "/h/.config"));
	assert_false(denies(&files, "/h/.aws/config") || denies(&files, "/h/.config/ghost"));
}

static void built_in_names_are_protected(void **state)
{
	SCOPED_FILES struct file_policy files = {0};
	grant(&files, "/.claude/p", GRANT_WRITE, GRANT_PLAIN);
	assert_false(protects(&files, "/.claude/p/main.c"));
	grant(&files, "/p", GRANT_WRITE, GRANT_PLAIN);
	grant(&files, "/p/home", GRANT_WRITE, GRANT_HOME);
	grant(&files, "/q/.github", GRANT_WRITE, GRANT_PLAIN);
	const char *const held[] = {"/p/a/.envrc",
				    "/p/.GitHub/Workflows/a",
				    "/q/.github/workflows/a",
				    "/p/.vscode/node_modules/a",
				    "/p/.v\u017fcode/a",
				    "/p/.gitcon\ufb01g"};
	const char *const ordinary[] = {"/p/.github/a", "/p/.envrc.example", "/p/home/.bashrc",
					"/p/node_modules/a/.vscode/b", "/p/lib/site-packages/.idea"};
	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		assert_true(protects(&files, held[i]));
	for (size_t i = 0; i < ARRAY_SIZE(ordinary); i++)
		assert_false(protects(&files, ordinary[i]));
	assert_true(file_rules_exempt(&files, "/p/node_modules/a") &&
		    file_rules_exempt(&files, "/p/home/a") && file_rules_guard_link(&files, "/p/a/.github"));
	assert_false(file_rules_exempt(&files, "/p/a") || file_rules_guard_link(&files, "/p/a"));

	add(&files.unprotect, ".vscode");
	assert_false(protects(&files, "/p/.vscode/tasks.json"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(globs_follow_gitignore),
		cmocka_unit_test(a_glob_of_many_stars_ends),
		cmocka_unit_test(denials_are_anchored_at_each_grant),
		cmocka_unit_test(a_credential_opens_to_a_grant_that_names_it),
		cmocka_unit_test(built_in_names_are_protected),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
