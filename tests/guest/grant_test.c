// Files in a host folder, where the gofer knows a file by its name and the Sentry caches and shares what it
// can. None of that may show.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "tests/guest/expect.h"

#define ROUNDS 300

static bool put_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
	return write(fd, text, strlen(text)) == (ssize_t)strlen(text) && close(fd) == 0;
}

static bool has_text(const char *path, const char *text)
{
	char found[64] = "";
	int fd = open(path, O_RDONLY);
	return read(fd, found, sizeof found - 1) >= 0 && close(fd) == 0 && strcmp(found, text) == 0;
}

static struct stat status_of(int fd)
{
	struct stat status;
	assert_int_equal(fstat(fd, &status), 0);
	return status;
}

static struct stat status_at(const char *path)
{
	struct stat status;
	assert_int_equal(lstat(path, &status), 0);
	return status;
}

static void readers_of_one_file_have_their_own_positions(void **state)
{
	assert_true(put_text("shared", "abc"));
	int first = open("shared", O_RDONLY), second = open("shared", O_RDONLY);
	char text[3];
	assert_int_equal(read(first, text, 2), 2);
	assert_int_equal(read(second, text, 3), 3);
	assert_int_equal(close(second), 0);
	assert_int_equal(read(first, text, 3), 1);
	assert_int_equal(close(first), 0);
}

static void a_name_that_is_used_again_is_a_new_file(void **state)
{
	for (int round = 0; round < 3; round++) {
		assert_true(put_text("again", "file") && has_text("again", "file"));
		assert_true(put_text("other", "moved") && rename("other", "again") == 0);
		assert_true(has_text("again", "moved"));
		assert_int_equal(unlink("again"), 0);
		assert_int_equal(symlink(round ? "later" : "first", "again"), 0);
		char target[8] = "";
		assert_int_equal(readlink("again", target, sizeof target), 5);
		assert_string_equal(target, round ? "later" : "first");
		assert_int_equal(unlink("again"), 0);
	}
}

static void attributes_follow_every_change(void **state)
{
	assert_int_equal(mkdir("counted", 0755), 0);
	assert_true(put_text("counted/a", "12345"));
	assert_int_equal(link("counted/a", "counted/b"), 0);
	assert_int_equal(status_at("counted/a").st_nlink, 2);
	assert_int_equal(truncate("counted/b", 2), 0);
	assert_int_equal(status_at("counted/a").st_size, 2);
	assert_int_equal(utimensat(AT_FDCWD, "counted", (struct timespec[]){{1, 0}, {2, 3}}, 0), 0);
	assert_int_equal(status_at("counted").st_mtime, 2);
	assert_int_equal(unlink("counted/b"), 0);
	assert_int_equal(status_at("counted/a").st_nlink, 1);
	assert_int_not_equal(status_at("counted").st_mtime, 2);
	assert_int_equal(chmod("counted/a", 04750), 0);
	assert_int_equal(status_at("counted/a").st_mode, S_IFREG | 04750);
}

static void an_open_file_outlives_its_name(void **state)
{
	int fd = open("brief", O_RDWR | O_CREAT, 0644);
	assert_int_equal(unlink("brief"), 0);
	assert_true(put_text("brief", "successor"));
	assert_int_equal(write(fd, "kept on", 7), 7);
	assert_int_equal(fchmod(fd, 0600), 0);
	assert_int_equal(ftruncate(fd, 4), 0);
	struct stat status = status_of(fd);
	assert_true(status.st_nlink == 0 && status.st_size == 4 && status.st_mode == (S_IFREG | 0600));
	char path[32];
	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	assert_true(has_text(path, "kept") && has_text("brief", "successor"));
	assert_int_not_equal(status_at("brief").st_mode, S_IFREG | 0600);
	assert_int_equal(close(fd), 0);
}

static void a_deleted_file_keeps_its_size_once_closed(void **state)
{
	int fd = open("gone", O_WRONLY | O_CREAT, 0644), path = open("gone", O_PATH);
	assert_true(write(fd, "abc", 3) == 3 && unlink("gone") == 0 && close(fd) == 0);
	assert_int_equal(status_of(path).st_size, 3);
	assert_int_equal(close(path), 0);
}

static void an_open_file_follows_its_folder(void **state)
{
	assert_int_equal(mkdir("before", 0755), 0);
	int fd = open("before/file", O_WRONLY | O_CREAT, 0644);
	assert_int_equal(rename("before", "after"), 0);
	assert_int_equal(fchmod(fd, 0640), 0);
	assert_int_equal(link("after/file", "second"), 0);
	assert_int_equal(unlink("after/file"), 0);
	assert_int_equal(rename("second", "third"), 0);
	assert_int_equal(fchmod(fd, 0604), 0);
	assert_int_equal(close(fd), 0);
	assert_int_equal(status_at("third").st_mode, S_IFREG | 0604);
}

static void an_unnamed_file_is_linked_into_place(void **state)
{
	int fd = open(".", O_TMPFILE | O_WRONLY, 0600);
	if (fd < 0 && errno == EOPNOTSUPP)
		skip();
	assert_int_equal(write(fd, "whole", 5), 5);
	assert_int_equal(fchmod(fd, 0640), 0);
	char path[32];
	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	assert_int_equal(linkat(AT_FDCWD, path, AT_FDCWD, "placed", AT_SYMLINK_FOLLOW), 0);
	assert_int_equal(status_of(fd).st_nlink, 1);
	assert_int_equal(futimens(fd, (struct timespec[]){{5, 0}, {6, 0}}), 0);
	assert_int_equal(close(fd), 0);
	struct stat status = status_at("placed");
	assert_true(status.st_mode == (S_IFREG | 0640) && status.st_mtime == 6 &&
		    has_text("placed", "whole"));
}

static void large_transfers_appends_and_mappings_agree(void **state)
{
	static char written[300000], found[sizeof written + 1];
	for (size_t i = 0; i < sizeof written; i++)
		written[i] = (char)(i % 251);
	int fd = open("large", O_RDWR | O_CREAT | O_APPEND, 0644);
	assert_int_equal(write(fd, written, 7), 7);
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	assert_int_equal(write(fd, written + 7, sizeof written - 7), sizeof written - 7);
	assert_int_equal(lseek(fd, 0, SEEK_CUR), sizeof written);
	char *mapped = mmap(NULL, sizeof written, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	assert_ptr_not_equal(mapped, MAP_FAILED);
	mapped[9] = written[9] = 'x';
	assert_int_equal(pread(fd, found, sizeof found, 0), sizeof written);
	assert_memory_equal(found, written, sizeof written);
	assert_int_equal(lseek(fd, 0, SEEK_HOLE), sizeof written);
	assert_int_equal(munmap(mapped, sizeof written), 0);
	assert_int_equal(close(fd), 0);
}

static void a_long_folder_is_listed_whole(void **state)
{
	assert_true(mkdir("long", 0755) == 0 && put_text("seed", ""));
	for (int i = 0; i < 3 * ROUNDS; i++) {
		char name[PATH_MAX];
		snprintf(name, sizeof name, "long/%0200d", i);
		assert_int_equal(link("seed", name), 0);
	}
	DIR *folder = opendir("long");
	assert_non_null(folder);
	int count = 0;
	for (struct dirent *entry; (entry = readdir(folder));)
		count += entry->d_type == DT_REG && unlinkat(dirfd(folder), entry->d_name, 0) == 0;
	assert_int_equal(count, 3 * ROUNDS);
	assert_int_equal(fsync(dirfd(folder)), 0);
	assert_int_equal(closedir(folder), 0);
	assert_int_equal(rmdir("long"), 0);
}

static void a_tree_may_be_deeper_than_a_path_is_long(void **state)
{
	char name[NAME_MAX + 1] = "";
	memset(name, 'd', NAME_MAX);
	int depth = 3 * PATH_MAX / NAME_MAX;
	for (int i = 0; i < depth; i++)
		assert_true(mkdir(name, 0755) == 0 && chdir(name) == 0);
	assert_true(put_text("leaf", "deep") && has_text("leaf", "deep") && unlink("leaf") == 0);
	for (int i = 0; i < depth; i++)
		assert_true(chdir("..") == 0 && rmdir(name) == 0);
}

static void a_program_takes_a_read_lock_and_later_a_write_lock(void **state)
{
	assert_true(put_text("program", "") && chmod("program", 0755) == 0);
	int reader = open("program", O_RDONLY), writer = open("program", O_WRONLY);
	assert_int_equal(fcntl(reader, F_SETLK, &(struct flock){.l_type = F_RDLCK}), 0);
	assert_int_equal(fcntl(reader, F_SETLK, &(struct flock){.l_type = F_UNLCK}), 0);
	assert_int_equal(fcntl(writer, F_SETLK, &(struct flock){.l_type = F_WRLCK}), 0);
	assert_true(close(reader) == 0 && close(writer) == 0);
}

static atomic_bool finished;

static void *keep_renaming(void *unused)
{
	bool fine = true;
	for (int i = 0; i < ROUNDS && fine; i++) {
		fine = put_text("fresh", "same") && rename("fresh", "current") == 0 &&
		       rename(i % 2 ? "there" : "here", i % 2 ? "here" : "there") == 0;
	}
	finished = true;
	return fine ? &finished : NULL;
}

static void renames_never_show_half_done(void **state)
{
	assert_true(put_text("current", "same") && mkdir("here", 0755) == 0);
	int folder = open("here", O_RDONLY | O_DIRECTORY);
	pthread_t renamer;
	assert_int_equal(pthread_create(&renamer, NULL, keep_renaming, NULL), 0);
	int failures = 0;
	while (!finished) {
		failures += !has_text("current", "same") + (chmod("current", 0644) != 0);
		failures +=
			mkdirat(folder, "inner", 0755) != 0 || unlinkat(folder, "inner", AT_REMOVEDIR) != 0;
	}
	void *result = NULL;
	assert_int_equal(pthread_join(renamer, &result), 0);
	assert_non_null(result);
	assert_int_equal(failures, 0);
	assert_int_equal(close(folder), 0);
}

static void user_attributes_are_kept(void **state)
{
	assert_true(put_text("marked", ""));
	if (setxattr("marked", "user.color", "green", 5, XATTR_CREATE) != 0 && errno == EOPNOTSUPP)
		skip();
	char text[256] = "";
	assert_int_equal(getxattr("marked", "user.color", text, sizeof text), 5);
	assert_string_equal(text, "green");
	ssize_t size = listxattr("marked", text, sizeof text);
	assert_true(size > 0 && memmem(text, (size_t)size, "user.color", sizeof "user.color"));
	assert_int_equal(removexattr("marked", "user.color"), 0);
	assert_fails(getxattr("marked", "user.color", text, sizeof text), ENODATA);
}

static void the_disk_has_a_size(void **state)
{
	struct statfs disk;
	assert_int_equal(statfs(".", &disk), 0);
	assert_true(disk.f_blocks > 0 && disk.f_bfree <= disk.f_blocks && disk.f_namelen == NAME_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(readers_of_one_file_have_their_own_positions),
		cmocka_unit_test(a_name_that_is_used_again_is_a_new_file),
		cmocka_unit_test(attributes_follow_every_change),
		cmocka_unit_test(an_open_file_outlives_its_name),
		cmocka_unit_test(a_deleted_file_keeps_its_size_once_closed),
		cmocka_unit_test(an_open_file_follows_its_folder),
		cmocka_unit_test(an_unnamed_file_is_linked_into_place),
		cmocka_unit_test(large_transfers_appends_and_mappings_agree),
		cmocka_unit_test(a_long_folder_is_listed_whole),
		cmocka_unit_test(a_tree_may_be_deeper_than_a_path_is_long),
		cmocka_unit_test(a_program_takes_a_read_lock_and_later_a_write_lock),
		cmocka_unit_test(renames_never_show_half_done),
		cmocka_unit_test(user_attributes_are_kept),
		cmocka_unit_test(the_disk_has_a_size),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
