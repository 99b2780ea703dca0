// The name cache over a file system that counts its lookups, and tmpfs when memory or room runs out.
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/fs/tmp/tmpfs.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/names.h"
#include "tests/guest/expect.h"
#include "tests/unit/in_child.h"

static struct filesystem counting = {.type = "counting", .name_lifetime = NEVER};
static struct inode any_folder;
static size_t lookups;
static char last_rest[64];

// Every name is a folder, but for those that start with "no".
static int look_up(const struct lookup *lookup, struct dentry **out)
{
	lookups++;
	snprintf(last_rest, sizeof last_rest, "%s", lookup->rest);
	bool missing = lookup->name.length >= 2 && memcmp(lookup->name.text, "no", 2) == 0;
	*out = dentry_fill(lookup->folder, lookup->name, missing ? NULL : &any_folder, clock_now());
	return *out ? 0 : -ENOMEM;
}

static struct location at(const char *text)
{
	return location_at_cwd(NULL, text);
}

static int find(const char *text)
{
	SCOPED_PATH struct path path = {0};
	return path_lookup(at(text), 0, &path);
}

static void mount_both(void)
{
	static const struct inode_ops ops = {.lookup = look_up};
	inode_init(&any_folder, &counting, &ops, S_IFDIR | 0755);
	SCOPED_INODE struct inode *scratch = NULL;
	ASSERT(mounts_init() == 0 && tmpfs_new(0777, 0, 0, &scratch) == 0);
	ASSERT(mount_add("/host", &any_folder, 0) == 0 && mount_add("/host/above/tmp", scratch, 0) == 0);
	ASSERT(mount_add_symlink("/tmp", "host/above/tmp") == 0);
}

static void hits_and_misses_are_asked_for_once(void)
{
	mount_both();
	lookups = 0;
	for (int round = 0; round < 2; round++) {
		ASSERT(find("/host/a/b") == 0);
		ASSERT(find("/host/a/nothing/more") == -ENOENT);
	}
	ASSERT(lookups == 3);
}

static void lookup_sees_the_rest_of_the_path_through_a_symlink(void)
{
	mount_both();
	ASSERT(path_symlink(at("/tmp/link"), "/host/none/x") == 0);
	ASSERT(find("/tmp/link/y") == -ENOENT);
	ASSERT(strcmp(last_rest, "/x/y") == 0);
}

static void late_answer_loses_to_what_was_learned_since(void)
{
	mount_both();
	SCOPED_PATH struct path folder = {0};
	ASSERT(path_lookup(at("/host"), 0, &folder) == 0);
	nanos asked_at = clock_now() - 1;
	ASSERT(find("/host/made") == 0);
	dentry_put(dentry_fill(folder.dentry, name_of("made"), NULL, asked_at));
	ASSERT(find("/host/made") == 0);
	dentry_put(dentry_fill(folder.dentry, name_of("made"), NULL, clock_now()));
	ASSERT(find("/host/made") == -ENOENT);
}

static void flood_cache(int round)
{
	for (int i = 0; i < 30000; i++) {
		char text[64];
		snprintf(text, sizeof text, "/host/%d-%05d/none", round, i);
		ASSERT(find(text) == -ENOENT);
	}
}

static void cache_is_bounded_and_keeps_what_exists_nowhere_else(void)
{
	mount_both();
	ASSERT(path_make(at("/tmp/kept"), S_IFREG | 0644, 0, NULL) == 0);
	flood_cache(0);
	flood_cache(1);
	size_t held = mem_in_use();
	flood_cache(2);
	ASSERT(mem_in_use() < held + 256 * KIB);
	ASSERT(find("/tmp/kept") == 0);
}

static long write_bytes(struct file *file, off_t offset, size_t size)
{
	static char bytes[MIB];
	struct io io = io_from_local(NULL, bytes, size);
	return file_write(file, &io, &offset, 0);
}

static void scratch_stops_at_its_capacity_and_gives_room_back(void)
{
	mount_both();
	uint64_t before = tmpfs_bytes_used();
	tmpfs_set_capacity(before + 512 * KIB);
	struct file *file;
	ASSERT(path_open(at("/tmp"), O_TMPFILE | O_RDWR, 0600, &file) == 0);
	ASSERT(write_bytes(file, 0, MIB) == 512 * KIB);
	ASSERT(write_bytes(file, 512 * KIB, 1) == -ENOSPC);
	ASSERT(file_allocate(file, NULL, 0, 0, MIB) == -ENOSPC);
	ASSERT(write_bytes(file, 100, 100) == 100);
	file_put(file);
	ASSERT(tmpfs_bytes_used() == before);
}

static int use_names(void)
{
	SCOPED_FILE struct file *file = NULL;
	int error = path_make(at("/tmp/folder"), S_IFDIR | 0755, 0, NULL);
	if (!error)
		error = path_open(at("/tmp/folder/file"), O_CREAT | O_RDWR, 0644, &file);
	if (!error)
		error = (int)min_i64(write_bytes(file, 0, 100), 0);
	if (!error)
		error = path_link(&file->path, at("/tmp/folder/twin"));
	if (!error)
		error = path_symlink(at("/tmp/folder/link"), "file");
	return error ? error : path_rename(at("/tmp/folder/link"), at("/tmp/folder/twin"), RENAME_EXCHANGE);
}

static void remove_names(void)
{
	static const char *const names[] = {"/tmp/folder/file", "/tmp/folder/twin", "/tmp/folder/link"};
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		int error = path_unlink(at(names[i]));
		ASSERT(error == 0 || error == -ENOENT);
	}
	int error = path_rmdir(at("/tmp/folder"));
	ASSERT(error == 0 || error == -ENOENT);
}

static void each_allocation_may_fail_without_a_leak(void)
{
	mount_both();
	// Once beforehand, so that the cache's table has grown.
	ASSERT(use_names() == 0);
	remove_names();
	size_t held = mem_in_use();
	uint64_t nth = 0;
	for (int error = -ENOMEM; error;) {
		ASSERT(error == -ENOMEM || error == -ENOSPC);
		mem_fail_at(++nth);
		error = use_names();
		mem_fail_at(0);
		remove_names();
		ASSERT(mem_in_use() == held);
	}
	ASSERT(nth > 10);
}

static void run(void **state)
{
	assert_int_equal(run_in_child(*state), 0);
}

#define fiber_test(body) \
	{ \
		.name = #body, .test_func = run, .initial_state = (body) \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fiber_test(hits_and_misses_are_asked_for_once),
		fiber_test(lookup_sees_the_rest_of_the_path_through_a_symlink),
		fiber_test(late_answer_loses_to_what_was_learned_since),
		fiber_test(cache_is_bounded_and_keeps_what_exists_nowhere_else),
		fiber_test(scratch_stops_at_its_capacity_and_gives_room_back),
		fiber_test(each_allocation_may_fail_without_a_leak),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
