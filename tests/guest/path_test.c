// Walking paths, and making, moving and removing names.
#include <dirent.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "tests/guest/file_fixture.h"

static void trailing_slash_demands_a_folder(void **state)
{
	make_file("file", "");
	assert_succeeds(mkdir("folder/", 0755));
	assert_succeeds(symlink("folder", "link"));
	assert_fails(open("file/", O_RDONLY), ENOTDIR);
	assert_fails(open("new/", O_CREAT | O_WRONLY, 0644), EISDIR);
	assert_fails(unlink("file/"), ENOTDIR);
	assert_fails(rename("file", "other/"), ENOTDIR);
	assert_fails(symlink("file", "new/"), ENOENT);
	assert_fails(rmdir("link/"), ENOTDIR);
	assert_true(S_ISDIR(status_of("link/").st_mode));
}

static void forty_symlinks_are_followed_and_no_more(void **state)
{
	make_file("0", "end");
	for (int i = 1; i <= 41; i++) {
		char name[16], target[16];
		snprintf(name, sizeof name, "%d", i);
		snprintf(target, sizeof target, "./%d", i - 1);
		assert_succeeds(symlink(target, name));
	}
	assert_file_holds("40", "end");
	assert_fails(open("41", O_RDONLY), ELOOP);
	assert_fails(open("1", O_RDONLY | O_NOFOLLOW), ELOOP);
}

static void bad_paths_get_their_errno(void **state)
{
	static char path[PATH_MAX + 1];
	assert_fails(open("", O_RDONLY), ENOENT);
	assert_fails(syscall(SYS_open, 8, O_RDONLY), EFAULT);
	assert_fails(openat(999, "file", O_RDONLY), EBADF);
	assert_fails(openat(open_with_text("file", ""), "name", O_RDONLY), ENOTDIR);
	assert_fails(mkdir(memset(path, 'n', NAME_MAX + 1), 0755), ENAMETOOLONG);
	assert_fails(open(memset(path, '/', PATH_MAX), O_RDONLY), ENAMETOOLONG);
	assert_succeeds(open(path + 1, O_RDONLY));
}

static void creating_follows_a_dangling_link_unless_exclusive(void **state)
{
	assert_succeeds(symlink("target", "link"));
	assert_fails(open("link", O_CREAT | O_EXCL | O_WRONLY, 0644), EEXIST);
	make_file("link", "through");
	assert_file_holds("target", "through");
}

static void dot_dot_is_the_real_parent(void **state)
{
	assert_succeeds(mkdir("a", 0755) | mkdir("a/b", 0755) | symlink("a/b", "link"));
	make_file("a/file", "inner");
	assert_file_holds("link/../file", "inner");
	assert_int_equal(status_of("/../..").st_ino, status_of("/").st_ino);
}

static void open_folders_follow_a_rename(void **state)
{
	assert_succeeds(mkdir("old", 0755) | mkdir("old/inner", 0755) | chdir("old/inner"));
	assert_succeeds(rename("../../old", "../../new"));
	make_file("file", "moved");
	assert_file_holds("../../new/inner/file", "moved");
	char cwd[PATH_MAX];
	assert_non_null(strstr(getcwd(cwd, sizeof cwd), "/new/inner"));
}

static void removed_folder_takes_no_names(void **state)
{
	char cwd[PATH_MAX];
	assert_succeeds(mkdir("gone", 0755) | chdir("gone"));
	assert_succeeds(rmdir("../gone"));
	assert_fails(syscall(SYS_getcwd, cwd, sizeof cwd), ENOENT);
	assert_fails(mkdir("new", 0755), ENOENT);
	make_file("../file", "");
	assert_fails(rename("../file", "new/"), ENOENT);
	assert_int_equal(status_of(".").st_nlink, 0);
	assert_folder_lists("..", ". .. file ");
}

static void rename_refuses_what_would_break_the_tree(void **state)
{
	assert_succeeds(mkdir("a", 0755) | mkdir("a/b", 0755) | mkdir("empty", 0755));
	make_file("file", "");
	assert_fails(rename("a", "a/b/c"), EINVAL);
	assert_fails(rename("a/b", "a"), ENOTEMPTY);
	assert_fails(rename("empty", "a"), ENOTEMPTY);
	assert_fails(rename("a", "file"), ENOTDIR);
	assert_fails(rename("file", "empty"), EISDIR);
	assert_fails(rename("a/.", "c"), EBUSY);
	assert_fails(rename("file", "/dev/shm/file"), EXDEV);
	assert_succeeds(rename("a", "empty"));
	assert_folder_lists("empty", ". .. b ");
}

static void rename_flags_keep_and_exchange(void **state)
{
	make_file("one", "1");
	assert_succeeds(mkdir("two", 0755));
	make_file("two/inner", "2");
	assert_fails(renameat2(AT_FDCWD, "one", AT_FDCWD, "two", RENAME_NOREPLACE), EEXIST);
	assert_fails(renameat2(AT_FDCWD, "one", AT_FDCWD, "three", RENAME_EXCHANGE), ENOENT);
	assert_succeeds(renameat2(AT_FDCWD, "one", AT_FDCWD, "two", RENAME_EXCHANGE));
	assert_file_holds("two", "1");
	assert_file_holds("one/inner", "2");
}

static void hard_links_share_one_file(void **state)
{
	int fd = open_with_text("first", "shared");
	assert_succeeds(link("first", "second"));
	assert_int_equal(status_of("first").st_nlink, 2);
	assert_succeeds(rename("first", "second"));
	assert_succeeds(unlink("first"));
	assert_file_holds("second", "shared");
	assert_succeeds(unlink("second"));
	struct stat status;
	assert_succeeds(fstat(fd, &status));
	assert_int_equal(status.st_nlink, 0);
	assert_fails(link(".", "folder"), EPERM);
}

static int link_descriptor(int fd, const char *name)
{
	char path[32];
	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	return linkat(AT_FDCWD, path, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
}

static void tmpfile_is_linked_through_proc(void **state)
{
	int fd = open(".", O_TMPFILE | O_WRONLY, 0666);
	assert_int_equal(write(fd, "whole", 5), 5);
	assert_folder_lists(".", ". .. ");
	assert_succeeds(link_descriptor(fd, "done"));
	assert_file_holds("done", "whole");
	assert_int_equal(status_of("done").st_mode, S_IFREG | 0644);
	assert_succeeds(unlink("done"));
	assert_fails(link_descriptor(fd, "again"), ENOENT);
	assert_fails(link_descriptor(open(".", O_TMPFILE | O_WRONLY | O_EXCL, 0600), "never"), ENOENT);
}

static void fifos_are_names_like_any_other(void **state)
{
	assert_succeeds(mkdir("folder", 0755) | mkfifo("folder/fifo", 0600));
	make_file("folder/file", "");
	assert_folder_lists("folder", ". .. fifo file ");
	assert_succeeds(rename("folder/fifo", "folder/file"));
	assert_folder_lists("folder", ". .. file ");
	assert_fails(rmdir("folder"), ENOTEMPTY);
	assert_succeeds(rename("folder", "moved") | link("moved/file", "twin"));
	assert_true(S_ISFIFO(status_of("moved/file").st_mode));
	make_file("plain", "regular");
	assert_succeeds(rename("plain", "twin"));
	assert_file_holds("twin", "regular");
	assert_int_equal(status_of("moved/file").st_nlink, 1);
}

static void listing_shows_each_name_once_while_they_are_removed(void **state)
{
	enum {
		FILES = 1500
	};
	for (int i = 0; i < FILES; i++) {
		char name[64];
		snprintf(name, sizeof name, "a-name-long-enough-to-need-several-reads-%d", i);
		assert_succeeds(symlink("nowhere", name));
	}
	DIR *folder = opendir(".");
	int removed = 0;
	for (struct dirent *entry; (entry = readdir(folder));)
		removed += entry->d_type == DT_LNK && unlink(entry->d_name) == 0;
	assert_int_equal(removed, FILES);
	rewinddir(folder);
	char small[8];
	assert_fails(getdents64(dirfd(folder), small, sizeof small), EINVAL);
	int left = 0;
	while (readdir(folder))
		left++;
	assert_int_equal(left, 2);
	closedir(folder);
}

static int open_resolving(int folder, const char *path, uint64_t resolve)
{
	struct open_how how = {.resolve = resolve};
	return (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
}

static void openat2_confines_the_walk(void **state)
{
	assert_succeeds(mkdir("jail", 0755) | symlink("/file", "jail/absolute") |
			symlink("../file", "jail/up"));
	make_file("jail/file", "");
	int jail = open("jail", O_PATH);
	assert_fails(open_resolving(jail, "absolute", RESOLVE_BENEATH), EXDEV);
	assert_fails(open_resolving(jail, "up", RESOLVE_BENEATH), EXDEV);
	assert_succeeds(open_resolving(jail, "absolute", RESOLVE_IN_ROOT));
	assert_succeeds(open_resolving(jail, "up", RESOLVE_IN_ROOT));
	assert_fails(open_resolving(jail, "up", RESOLVE_NO_SYMLINKS), ELOOP);
	assert_fails(open_resolving(jail, "/proc/self/exe", RESOLVE_NO_MAGICLINKS), ELOOP);
	assert_fails(open_resolving(jail, "/proc/version", RESOLVE_NO_XDEV), EXDEV);
	assert_fails(open_resolving(jail, "file", 1 << 20), EINVAL);
}

static struct file_handle *handle_of(const char *path)
{
	struct file_handle *handle = calloc(1, sizeof *handle + MAX_HANDLE_SZ);
	int mount_id;
	assert_fails(name_to_handle_at(AT_FDCWD, path, handle, &mount_id, 0), EOVERFLOW);
	assert_succeeds(name_to_handle_at(AT_FDCWD, path, handle, &mount_id, 0));
	return handle;
}

static void handles_tell_files_apart(void **state)
{
	struct file_handle empty = {0};
	if (name_to_handle_at(AT_FDCWD, ".", &empty, &(int){0}, 0) != 0 && errno != EOVERFLOW)
		skip();
	make_file("file", "");
	assert_succeeds(link("file", "twin"));
	struct file_handle *file = handle_of("file"), *twin = handle_of("twin"), *folder = handle_of(".");
	assert_memory_equal(file->f_handle, twin->f_handle, MAX_HANDLE_SZ);
	assert_memory_not_equal(file->f_handle, folder->f_handle, MAX_HANDLE_SZ);
	free(file);
	free(twin);
	free(folder);
}

static void modes_bind_all_but_root(void **state)
{
	int refusal = geteuid() == 0 ? 0 : EACCES;
	assert_succeeds(mkdir("folder", 0755));
	int fd = open("folder/file", O_CREAT | O_RDWR, 0400);
	assert_int_equal(write(fd, "x", 1), 1);
	assert_fails(access("folder/file", X_OK), EACCES);
	assert_fails(access("folder/file", W_OK), refusal);
	assert_succeeds(chmod("folder", 0600));
	assert_fails(access("folder/file", F_OK), refusal);
	assert_succeeds(chmod("folder", 0700));
	assert_fails(chown("folder/file", 1, -1), refusal ? EPERM : 0);
}

static void times_are_set_or_left_alone(void **state)
{
	make_file("file", "");
	assert_succeeds(utimensat(AT_FDCWD, "file", (struct timespec[]){{100, 1}, {200, 2}}, 0));
	assert_succeeds(utimensat(AT_FDCWD, "file", (struct timespec[]){{0, UTIME_OMIT}, {300, 3}}, 0));
	assert_fails(utimensat(AT_FDCWD, "file", (struct timespec[]){{0, -1}, {0, 0}}, 0), EINVAL);
	struct stat status = status_of("file");
	assert_int_equal(status.st_atim.tv_sec, 100);
	assert_int_equal(status.st_mtim.tv_nsec, 3);
	make_file("file", "newer");
	assert_true(status_of("file").st_mtime > 300);
}

static void extended_attributes_are_kept(void **state)
{
	char value[16] = {0};
	make_file("file", "");
	if (setxattr("file", "user.colour", "red", 3, XATTR_CREATE) != 0 && errno == ENOTSUP)
		skip();
	assert_fails(setxattr("file", "user.colour", "", 0, XATTR_CREATE), EEXIST);
	assert_fails(setxattr("file", "user.other", "", 0, XATTR_REPLACE), ENODATA);
	assert_fails(setxattr("file", "unknown.name", "", 0, 0), ENOTSUP);
	assert_fails(getxattr("file", "user.colour", value, 2), ERANGE);
	assert_int_equal(getxattr("file", "user.colour", value, sizeof value), 3);
	assert_string_equal(value, "red");
	assert_succeeds(removexattr("file", "user.colour"));
	assert_fails(getxattr("file", "user.colour", NULL, 0), ENODATA);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		file_test(trailing_slash_demands_a_folder),
		file_test(forty_symlinks_are_followed_and_no_more),
		file_test(bad_paths_get_their_errno),
		file_test(creating_follows_a_dangling_link_unless_exclusive),
		file_test(dot_dot_is_the_real_parent),
		file_test(open_folders_follow_a_rename),
		file_test(removed_folder_takes_no_names),
		file_test(rename_refuses_what_would_break_the_tree),
		file_test(rename_flags_keep_and_exchange),
		file_test(hard_links_share_one_file),
		file_test(tmpfile_is_linked_through_proc),
		file_test(fifos_are_names_like_any_other),
		file_test(listing_shows_each_name_once_while_they_are_removed),
		file_test(openat2_confines_the_walk),
		file_test(handles_tell_files_apart),
		file_test(modes_bind_all_but_root),
		file_test(times_are_set_or_left_alone),
		file_test(extended_attributes_are_kept),
	};
	return run_file_tests(tests);
}
