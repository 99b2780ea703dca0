// Few hosts delegate a cgroup, so a plain folder with the same files stands in for one.
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <unistd.h>

#include <cmocka.h>

#include "run/limits/cgroup.h"
#include "run/limits/kernel_text.h"
#include "tests/unit/temporary_tree.h"

static char folder[PATH_MAX];
static struct cgroup cgroup;

static int make_folder(void **state)
{
	if (temporary_tree_make("/tmp", folder) < 0)
		return -1;
	cgroup = (struct cgroup){.path = folder, .folder = open(folder, O_PATH | O_CLOEXEC)};
	return 0;
}

static int remove_folder(void **state)
{
	close(cgroup.folder);
	return temporary_tree_remove(folder);
}

static void add_file(const char *name)
{
	assert_int_equal(close(openat(cgroup.folder, name, O_CREAT | O_WRONLY | O_CLOEXEC, 0600)), 0);
}

static void expect_content(const char *name, const char *expected)
{
	struct kernel_text content;
	assert_true(kernel_text_read(cgroup.folder, name, &content));
	assert_string_equal(content.text, expected);
}

static struct limits half_a_core(void)
{
	struct limits limits = {.value[LIMIT_CPUS] = ONE_CORE / 2, .is_given[LIMIT_CPUS] = true};
	limits_apply_defaults(&limits, 4 * MIB);
	return limits;
}

static void limits_are_written(void **state)
{
	static const char *const files[][2] = {
		{"memory.max", "3145728"},   {"memory.swap.max", "0"}, {"memory.oom.group", "1"},
		{"cpu.max", "50000 100000"}, {"pids.max", "5120"},     {"cgroup.procs", "77"},
	};
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		add_file(files[i][0]);
	struct limits limits = half_a_core();
	assert_true(cgroup_set_limits(&cgroup, &limits));
	assert_true(cgroup.holds_cpus);
	assert_int_equal(cgroup_admit(&cgroup, 77), 0);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		expect_content(files[i][0], files[i][1]);
}

static void missing_controllers_are_left_to_the_watchdog(void **state)
{
	struct limits limits = half_a_core();
	assert_false(cgroup_set_limits(&cgroup, &limits));
	add_file("memory.max");
	assert_true(cgroup_set_limits(&cgroup, &limits));
	assert_false(cgroup.holds_cpus);
}

static void a_kill_by_the_host_is_noticed(void **state)
{
	add_file("memory.events");
	assert_int_equal(kernel_text_write(cgroup.folder, "memory.events", "oom 1\noom_kill 0\n"), 0);
	assert_false(cgroup_ran_out_of_memory(&cgroup));
	assert_int_equal(kernel_text_write(cgroup.folder, "memory.events", "oom 1\noom_kill 3\n"), 0);
	assert_true(cgroup_ran_out_of_memory(&cgroup));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(limits_are_written, make_folder, remove_folder),
		cmocka_unit_test_setup_teardown(missing_controllers_are_left_to_the_watchdog, make_folder,
						remove_folder),
		cmocka_unit_test_setup_teardown(a_kill_by_the_host_is_noticed, make_folder, remove_folder),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
