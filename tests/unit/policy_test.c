#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "policy/flags.h"
#include "policy/path.h"
#include "run/resolve/resolve.h"

static void paths_are_cleaned_as_text(void **state)
{
	static const char *const cases[][3] = {
		{"/a/b", "c", "/a/b/c"},
		{"/a/b", "/c//./d/", "/c/d"},
		{"/a/b", "../../..", "/"},
		{"/a", "b/../..c", "/a/..c"},
		{"/", "", "/"},
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCOPED_MEM char *path = path_clean(cases[i][0], cases[i][1]);
		assert_string_equal(path, cases[i][2]);
	}
}

static void the_deepest_grant_decides(void **state)
{
	struct grant grants[] = {
		{.path = "/p/.git/hooks", .access = GRANT_WRITE},
		{.path = "/p", .access = GRANT_READ},
		{.path = "/p", .access = GRANT_WRITE},
		{.path = "/p/.git", .access = GRANT_READ},
		{.path = "/", .access = GRANT_READ},
	};
	struct file_policy policy = {.grants = grants, .count = ARRAY_SIZE(grants)};
	assert_ptr_equal(file_policy_deepest(&policy, "/p"), &grants[2]);
	assert_ptr_equal(file_policy_deepest(&policy, "/p2"), &grants[4]);
	assert_true(file_policy_may_write(&policy, &grants[2], "/p/.gitignore"));
	assert_true(file_policy_may_write(&policy, &grants[2], "/p/.git/hooks/x"));
	assert_false(file_policy_may_write(&policy, &grants[2], "/p/.git/config"));
	assert_false(file_policy_may_write(&policy, &grants[1], "/p/file"));
	assert_false(file_policy_may_write(&policy, &grants[0], "/p/file"));
	assert_true(file_policy_holds_grant(&policy, "/p/.git"));
	assert_false(file_policy_holds_grant(&policy, "/p/.gi"));
}

static int resolve_sample(struct policy *policy, struct failure *failure)
{
	char *environment[] = {"PATH=/usr/bin:/missing", "LANG=C", "TOKEN=secret", "KEPT=1", NULL};
	char *flags[] = {
		"--read",     "/bin",   "--write", "/var/tmp:/work", "--scratch", "/cache", "--allow", "db:1",
		"--add-host", "db=::1", "-e",      "KEPT",           "-eSET=2",   "-C",     "/work",   NULL};
	struct caller caller = {"/etc", "/home/someone", "someone", NULL, 1234, 1234, environment};
	SCOPED_SETTINGS struct settings settings = {0};
	int result = flags_parse(flags, &caller, &settings, failure);
	return result < 0 ? result : policy_resolve(&settings, &caller, policy, failure);
}

static void encode_all(const struct policy *policy, struct buffer *out)
{
	file_policy_encode(&policy->files, out);
	network_policy_encode(&policy->network, out);
	workload_policy_encode(&policy->workload, out);
}

static int decode_all(const struct buffer *wire, size_t length, struct policy *out)
{
	struct cursor cursor = cursor_over(wire->data, length);
	int error = file_policy_decode(&cursor, &out->files);
	if (error == 0)
		error = network_policy_decode(&cursor, &out->network);
	return error < 0 ? error : workload_policy_decode(&cursor, &out->workload);
}

static void encode_sample(struct buffer *out)
{
	struct failure failure;
	SCOPED_POLICY struct policy policy = {0};
	assert_int_equal(resolve_sample(&policy, &failure), 0);
	encode_all(&policy, out);
}

static void a_policy_crosses_the_wire_whole_or_not_at_all(void **state)
{
	SCOPED_BUFFER struct buffer wire = {0};
	SCOPED_BUFFER struct buffer again = {0};
	SCOPED_POLICY struct policy copy = {0};
	encode_sample(&wire);
	assert_int_equal(decode_all(&wire, wire.length, &copy), 0);
	encode_all(&copy, &again);
	assert_int_equal(again.length, wire.length);
	assert_memory_equal(again.data, wire.data, wire.length);
	for (size_t length = 0; length < wire.length; length++) {
		SCOPED_POLICY struct policy cut = {0};
		assert_int_equal(decode_all(&wire, length, &cut), -EPROTO);
	}
}

static void the_sentry_is_told_no_host_path_and_no_rule(void **state)
{
	struct failure failure;
	SCOPED_POLICY struct policy policy = {0};
	SCOPED_BUFFER struct buffer part = {0};
	assert_int_equal(resolve_sample(&policy, &failure), 0);
	for (size_t i = 0; i < policy.files.count; i++)
		if (policy.files.grants[i].access == GRANT_WRITE)
			strcpy(policy.files.grants[i].path, "/HOST");
	workload_policy_encode(&policy.workload, &part);
	assert_non_null(memmem(part.data, part.length, "KEPT=1", 6));
	assert_null(memmem(part.data, part.length, "/HOST", 5));
	assert_null(memmem(part.data, part.length, "secret", 6));
	assert_null(memmem(part.data, part.length, "db:1", 4));
}

static void want_of_memory_never_changes_a_policy(void **state)
{
	SCOPED_BUFFER struct buffer expected = {0};
	encode_sample(&expected);
	size_t held = mem_in_use();
	for (uint64_t nth = 1;; nth++) {
		struct failure failure;
		struct policy policy = {0};
		struct buffer wire = {0};
		mem_fail_at(nth);
		int error = resolve_sample(&policy, &failure);
		mem_fail_at(0);
		if (error == 0) {
			encode_all(&policy, &wire);
			assert_int_equal(wire.length, expected.length);
			assert_memory_equal(wire.data, expected.data, wire.length);
		} else {
			assert_non_null(strstr(failure.text, "out of memory"));
		}
		buffer_free(&wire);
		policy_free(&policy);
		assert_int_equal(mem_in_use(), held);
		if (error == 0)
			break;
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_are_cleaned_as_text),
		cmocka_unit_test(the_deepest_grant_decides),
		cmocka_unit_test(a_policy_crosses_the_wire_whole_or_not_at_all),
		cmocka_unit_test(the_sentry_is_told_no_host_path_and_no_rule),
		cmocka_unit_test(want_of_memory_never_changes_a_policy),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
