#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "base/host.h"
#include "run/init/orders.h"

static void expect_arguments(const char *line, const char *joined)
{
	struct orders orders;
	struct failure failure;
	assert_int_equal(orders_read(line, &orders, &failure), 0);
	SCOPED_BUFFER struct buffer text = {0};
	for (size_t i = 0; i < orders.arguments.count; i++)
		buffer_printf(&text, "%s|", orders.arguments.items[i]);
	assert_string_equal(buffer_text(&text), joined);
	orders_free(&orders);
}

static void expect_refusal(const char *line, const char *reason)
{
	struct orders orders;
	struct failure failure;
	assert_int_equal(orders_read(line, &orders, &failure), -EINVAL);
	if (!strstr(failure.text, reason))
		fail_msg("%s: %s", line, failure.text);
	orders_free(&orders);
}

static void the_words_after_the_first_dashes_are_the_arguments(void **state)
{
	expect_arguments("console=ttyS0 quiet -- true\n", "sentryrun|true|");
	expect_arguments("-- --read /a -- ls -- sentryrun.x", "sentryrun|--read|/a|--|ls|--|sentryrun.x|");
	expect_arguments("a=\"b -- c\" -- sh  -c \"echo 'a  b'\" \"\" x=\"y z\"",
			 "sentryrun|sh|-c|echo 'a  b'||x=y z|");
}

static void settings_are_read(void **state)
{
	struct orders orders;
	struct failure failure;
	assert_int_equal(orders_read("sentryrun.user=7:8 sentryrun.cwd=\"/a b\" sentryrun.status=/s "
				     "sentryrun.end=reboot -- true",
				     &orders, &failure),
			 0);
	assert_true(orders.uid == 7 && orders.gid == 8 && orders.restarts);
	assert_string_equal(orders.folder, "/a b");
	assert_string_equal(orders.status_path, "/s");
	orders_free(&orders);

	assert_int_equal(orders_read("sentryrun.user=9 -- true", &orders, &failure), 0);
	assert_true(orders.uid == 9 && orders.gid == 9 && !orders.restarts);
	orders_free(&orders);
}

static void mistakes_are_named(void **state)
{
	expect_refusal("", "nothing to run");
	expect_refusal("quiet --", "nothing to run");
	expect_refusal("-- sh -c \"cut sho", "ends inside quotes");
	expect_refusal("sentryrun.usr=1 -- true", "sentryrun.usr=1: no such setting");
	expect_refusal("sentryrun.user=nobody -- true", "in numbers");
	expect_refusal("sentryrun.user=1: -- true", "in numbers");
	expect_refusal("sentryrun.user=4294967295 -- true", "in numbers");
	expect_refusal("sentryrun.cwd=work -- true", "absolute");
	expect_refusal("sentryrun.end=halt -- true", "poweroff or reboot");
	expect_refusal("sentryrun.args=/nonexistent/file -- true", "No such file");
}

static void a_mistake_does_not_hide_how_to_report_it(void **state)
{
	struct orders orders;
	struct failure failure;
	assert_int_equal(orders_read("sentryrun.x sentryrun.end=reboot -- \"", &orders, &failure), -EINVAL);
	assert_true(orders.restarts);
	orders_free(&orders);
}

static void with_file(const char *content, void (*expect)(const char *, const char *), const char *expected)
{
	SCOPED_FD int fd = memfd_create("arguments", 0);
	assert_int_equal(host_write_all(fd, content, strlen(content)), 0);
	char line[64];
	snprintf(line, sizeof line, "sentryrun.args=/proc/self/fd/%d -- last", fd);
	expect(line, expected);
}

static void a_file_of_arguments_comes_first(void **state)
{
	with_file("\xef\xbb\xbf[\"-q\",\r\n \"a\\n\\\"b\"]\r\n", expect_arguments,
		  "sentryrun|-q|a\n\"b|last|");
	with_file("[\"a\",\n]", expect_refusal, "line 2");
	with_file("\"a\"", expect_refusal, "list of strings");
	with_file("[\"a\", 1]", expect_refusal, "item 2 is not a string");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_words_after_the_first_dashes_are_the_arguments),
		cmocka_unit_test(settings_are_read),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(a_mistake_does_not_hide_how_to_report_it),
		cmocka_unit_test(a_file_of_arguments_comes_first),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
