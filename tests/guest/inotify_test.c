// inotify. Every test runs in the current folder, which is the host's, and again in /tmp.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/guest/expect.h"

#define RACING_ROUNDS 500

static const char *base;
static char folder[PATH_MAX];
static int instance;
static _Alignas(struct inotify_event) char events[4096];
static size_t events_size, events_taken;

static int enter_folder(void **state)
{
	snprintf(folder, sizeof folder, "%s/inotify-XXXXXX", base);
	instance = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	events_size = events_taken = 0;
	return instance < 0 || !mkdtemp(folder) || chdir(folder) != 0;
}

static int leave_folder(void **state)
{
	(void)remove("a");
	(void)remove("b");
	return close(instance) != 0 || chdir("/") != 0 || rmdir(folder) != 0;
}

// Gives the event's cookie.
static uint32_t expect(int watch, uint32_t mask, const char *name)
{
	if (events_taken == events_size) {
		ssize_t size = read(instance, events, sizeof events);
		assert_true(size > 0);
		events_size = (size_t)size;
		events_taken = 0;
	}
	const struct inotify_event *event = (const void *)(events + events_taken);
	events_taken += sizeof *event + event->len;
	assert_int_equal(event->mask, mask);
	assert_int_equal(event->wd, watch);
	assert_string_equal(event->len ? event->name : "", name);
	return event->cookie;
}

static void expect_no_more(void)
{
	assert_int_equal(events_taken, events_size);
	assert_fails(read(instance, events, sizeof events), EAGAIN);
}

static void touch(const char *name)
{
	assert_int_equal(close(open(name, O_WRONLY | O_CREAT, 0644)), 0);
}

static void a_files_life_is_reported_once_and_in_order(void **state)
{
	int watch = inotify_add_watch(instance, ".", IN_ALL_EVENTS);
	int fd = open("a", O_RDWR | O_CREAT, 0644);
	char byte = 'x';
	assert_int_equal(write(fd, &byte, 1), 1);
	assert_int_equal(pread(fd, &byte, 1, 0), 1);
	assert_int_equal(fchmod(fd, 0600), 0);
	assert_int_equal(close(fd), 0);
	assert_int_equal(close(open("a", O_RDONLY)), 0);
	assert_int_equal(rename("a", "b"), 0);
	assert_int_equal(unlink("b"), 0);

	static const uint32_t masks[] = {IN_CREATE, IN_OPEN,        IN_MODIFY, IN_ACCESS,
					 IN_ATTRIB, IN_CLOSE_WRITE, IN_OPEN,   IN_CLOSE_NOWRITE};
	for (size_t i = 0; i < sizeof masks / sizeof *masks; i++)
		expect(watch, masks[i], "a");
	uint32_t cookie = expect(watch, IN_MOVED_FROM, "a");
	assert_int_not_equal(cookie, 0);
	assert_int_equal(expect(watch, IN_MOVED_TO, "b"), cookie);
	expect(watch, IN_DELETE, "b");
	expect_no_more();
}

static void a_watch_ends_with_its_file(void **state)
{
	touch("a");
	assert_int_equal(close(open("a", O_RDONLY)), 0);
	int watch = inotify_add_watch(instance, "a", IN_ALL_EVENTS);
	assert_int_equal(rename("a", "b"), 0);
	assert_int_equal(unlink("b"), 0);
	expect(watch, IN_MOVE_SELF, "");
	expect(watch, IN_ATTRIB, "");
	expect(watch, IN_DELETE_SELF, "");
	expect(watch, IN_IGNORED, "");
	expect_no_more();
	assert_fails(inotify_rm_watch(instance, watch), EINVAL);
}

static void folders_are_marked(void **state)
{
	int outer = inotify_add_watch(instance, ".", IN_CREATE);
	assert_int_equal(mkdir("a", 0755), 0);
	int inner = inotify_add_watch(instance, "a", IN_DELETE_SELF | IN_ONLYDIR);
	assert_int_equal(rmdir("a"), 0);
	expect(outer, IN_CREATE | IN_ISDIR, "a");
	expect(inner, IN_DELETE_SELF, "");
	expect(inner, IN_IGNORED, "");
	expect_no_more();
}

static void masks_are_replaced_or_added_to(void **state)
{
	int watch = inotify_add_watch(instance, ".", IN_OPEN);
	assert_int_equal(inotify_add_watch(instance, ".", IN_CREATE), watch);
	assert_int_equal(inotify_add_watch(instance, ".", IN_DELETE | IN_MASK_ADD), watch);
	assert_fails(inotify_add_watch(instance, ".", IN_OPEN | IN_MASK_CREATE), EEXIST);
	touch("a");
	assert_int_equal(unlink("a"), 0);
	assert_int_equal(inotify_rm_watch(instance, watch), 0);
	touch("b");
	expect(watch, IN_CREATE, "a");
	expect(watch, IN_DELETE, "a");
	expect(watch, IN_IGNORED, "");
	expect_no_more();
}

static void a_oneshot_watch_reports_once(void **state)
{
	int watch = inotify_add_watch(instance, ".", IN_CREATE | IN_ONESHOT);
	touch("a");
	touch("b");
	expect(watch, IN_CREATE, "a");
	expect(watch, IN_IGNORED, "");
	expect_no_more();
}

static void equal_events_merge_and_are_read_whole(void **state)
{
	int watch = inotify_add_watch(instance, ".", IN_CLOSE_WRITE);
	touch("a");
	touch("a");
	int waiting = 0;
	assert_int_equal(poll(&(struct pollfd){instance, POLLIN, 0}, 1, 0), 1);
	assert_int_equal(ioctl(instance, FIONREAD, &waiting), 0);
	assert_int_equal(waiting, 2 * sizeof(struct inotify_event));
	assert_fails(read(instance, events, (size_t)waiting - 1), EINVAL);
	expect(watch, IN_CLOSE_WRITE, "a");
	expect_no_more();
}

// Whoever else held the file for a moment must not be the last to close it. That is a race, hence the rounds.
static void a_close_is_reported_before_it_returns(void **state)
{
	int watch = inotify_add_watch(instance, ".", IN_CLOSE_WRITE);
	for (int round = 0; round < RACING_ROUNDS; round++) {
		touch("a");
		expect(watch, IN_CLOSE_WRITE, "a");
		expect_no_more();
	}
}

static void a_closed_file_is_quiet_and_goes_at_once(void **state)
{
	for (int round = 0; round < RACING_ROUNDS; round++) {
		touch("a");
		int watch = inotify_add_watch(instance, "a", IN_CLOSE_WRITE | IN_DELETE_SELF);
		assert_int_equal(close(open("a", O_RDONLY)), 0);
		assert_int_equal(unlink("a"), 0);
		expect(watch, IN_DELETE_SELF, "");
		expect(watch, IN_IGNORED, "");
		expect_no_more();
	}
}

static void one_instance_leaving_does_not_deafen_another(void **state)
{
	int other = inotify_init1(0);
	assert_int_equal(inotify_add_watch(other, ".", IN_CREATE), 1);
	int watch = inotify_add_watch(instance, ".", IN_CREATE);
	assert_int_equal(close(other), 0);
	touch("a");
	expect(watch, IN_CREATE, "a");
	expect_no_more();
}

static void bad_arguments_are_refused(void **state)
{
	touch("a");
	assert_fails(inotify_init1(1), EINVAL);
	assert_fails(inotify_add_watch(-1, ".", IN_OPEN), EBADF);
	assert_fails(inotify_add_watch(STDERR_FILENO, ".", IN_OPEN), EINVAL);
	assert_fails(inotify_add_watch(instance, ".", 0), EINVAL);
	assert_fails(inotify_add_watch(instance, ".", IN_OPEN | IN_MASK_ADD | IN_MASK_CREATE), EINVAL);
	assert_fails(inotify_add_watch(instance, "b", IN_OPEN), ENOENT);
	assert_fails(inotify_add_watch(instance, "a", IN_OPEN | IN_ONLYDIR), ENOTDIR);
	assert_fails(inotify_rm_watch(instance, 7), EINVAL);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(a_files_life_is_reported_once_and_in_order),
		IN_FOLDER(a_watch_ends_with_its_file),
		IN_FOLDER(folders_are_marked),
		IN_FOLDER(masks_are_replaced_or_added_to),
		IN_FOLDER(a_oneshot_watch_reports_once),
		IN_FOLDER(equal_events_merge_and_are_read_whole),
		IN_FOLDER(a_close_is_reported_before_it_returns),
		IN_FOLDER(a_closed_file_is_quiet_and_goes_at_once),
		IN_FOLDER(one_instance_leaving_does_not_deafen_another),
		IN_FOLDER(bad_arguments_are_refused),
	};
	static char current[PATH_MAX / 2];
	base = getcwd(current, sizeof current);
	int failed = cmocka_run_group_tests_name("current folder", tests, NULL, NULL);
	base = "/tmp";
	return failed + cmocka_run_group_tests_name("/tmp", tests, NULL, NULL);
}
