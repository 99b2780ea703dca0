// For tests of files, which run twice: in the current folder, which is a grant, and in /tmp, which is
// scratch. Each test starts in a new, empty folder, and what it leaves there is removed.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/guest/expect.h"

#define assert_succeeds(call) assert_fails(call, 0)

int enter_new_folder(void **state);
int leave_new_folder(void **state);
#define file_test(function) cmocka_unit_test_setup_teardown(function, enter_new_folder, leave_new_folder)

int use_grant(void **state);
int use_scratch(void **state);
#define run_file_tests(tests) \
	(cmocka_run_group_tests_name("grant", tests, use_grant, NULL) | \
	 cmocka_run_group_tests_name("scratch", tests, use_scratch, NULL))

// Gives a descriptor for reading and writing, at the start.
int open_with_text(const char *path, const char *text);
void make_file(const char *path, const char *text);
void assert_file_holds(const char *path, const char *text);
struct stat status_of(const char *path);
// The names in a folder, sorted and each followed by a space.
void assert_folder_lists(const char *path, const char *names);
