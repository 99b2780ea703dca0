// The Sentry's files over a plain byte stream, where no descriptor passes and everything goes by handle.
#include <errno.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/host.h"
#include "sentry/fs/gofer/gofer.h"
#include "sentry/fs/inotify/inotify.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/names.h"
#include "tests/unit/gofer_peer.h"
#include "tests/unit/in_child.h"

static struct location at(const char *path)
{
	return location_at_cwd(NULL, path);
}

static void mount_work(void)
{
	ASSERT(gofer_connect(peer.fd, WIRE_STREAM, (struct gofer_identity){0}) == 0);
	ASSERT(mounts_init() == 0 && gofer_mount(WORK, "/work", 0) == 0);
}

static struct file *open_file(const char *path, int flags)
{
	struct file *file = NULL;
	ASSERT(path_open(at(path), flags, 0644, &file) == 0);
	return file;
}

static long write_at(struct file *file, void *data, size_t size, off_t position)
{
	struct io io = io_from_local(NULL, data, size);
	return file->ops->write(file, &io, &position);
}

static void transfer(void)
{
	static char written[3 * FS_MAX_TRANSFER + 5], found[sizeof written + 1];
	for (size_t i = 0; i < sizeof written; i++)
		written[i] = (char)(i % 251);
	mount_work();
	SCOPED_FILE struct file *file = open_file("/work/new", O_RDWR | O_CREAT);
	ASSERT(write_at(file, written, sizeof written, 0) == sizeof written);
	ASSERT(file_read_at(file, NULL, found, sizeof found, 0) == sizeof written);
	ASSERT(memcmp(found, written, sizeof written) == 0);
	struct attributes attributes;
	ASSERT(path_attributes(NULL, &file->path, &attributes) == 0 && attributes.size == sizeof written);

	ASSERT(file_truncate(file, NULL, 0) == 0);
	ASSERT(write_at(file, "by ", 3, 0) == 3 && write_at(file, "handle", 6, POSITION_APPEND) == 6);
	ASSERT(file_sync(file, false) == 0);
	ASSERT(path_rename(at("/work/new"), at("/work/moved"), 0) == 0);
}

static void reads_and_writes_go_by_handle(void **state)
{
	assert_int_equal(run_in_child(transfer), 0);
	assert_text("work/moved", "by handle");
}

static void map(void)
{
	mount_work();
	SCOPED_FILE struct file *file = open_file("/work/file", O_RDWR);
	struct mapping_source source;
	ASSERT(file_mmap(file, PROT_READ | PROT_WRITE, true, &source) == -ENODEV);
	ASSERT(file_mmap(file, PROT_READ | PROT_EXEC, false, &source) == 0);
	char text[sizeof ORIGINAL] = "";
	ASSERT(pread(source.host_fd, text, sizeof text, 0) == strlen(ORIGINAL) &&
	       strcmp(text, ORIGINAL) == 0);
}

static void a_private_mapping_is_made_from_a_copy(void **state)
{
	assert_int_equal(run_in_child(map), 0);
}

static void lock(void)
{
	mount_work();
	SCOPED_FILE struct file *file = open_file("/work/file", O_RDWR);
	SCOPED_FD int host = open("work/file", O_RDWR | O_CLOEXEC);
	ASSERT(file->ops->lock_host(file, &(struct host_lock){HOST_LOCK_RANGE, F_WRLCK, 2, 3}) == 0);
	struct flock range = {.l_type = F_RDLCK};
	ASSERT(fcntl(host, F_OFD_GETLK, &range) == 0 && range.l_type == F_WRLCK && range.l_start == 2);
	ASSERT(flock(host, LOCK_EX) == 0);
	ASSERT(file->ops->lock_host(file, &(struct host_lock){HOST_LOCK_WHOLE, F_RDLCK, 0, 0}) == -EAGAIN);
}

static void locks_reach_the_host(void **state)
{
	assert_int_equal(run_in_child(lock), 0);
}

static void watch(void)
{
	mount_work();
	SCOPED_FILE struct file *instance = NULL;
	SCOPED_PATH struct path folder = {0};
	ASSERT(inotify_open(0, &instance) == 0 && path_lookup(at("/work"), 0, &folder) == 0);
	ASSERT(inotify_add(instance, folder.dentry, IN_CREATE) == 1);
	ASSERT(mkdir("work/made", 0755) == 0);
	while (!file_poll(instance, NULL))
		fiber_sleep(deadline_after(10 * MILLISECOND));
	char event[2 * sizeof(struct inotify_event)];
	struct io io = io_from_local(NULL, event, sizeof event);
	ASSERT(instance->ops->read(instance, &io, NULL) == sizeof event);
	ASSERT(strcmp(event + sizeof(struct inotify_event), "made") == 0);
}

static void host_changes_are_heard(void **state)
{
	assert_int_equal(run_in_child(watch), 0);
}

static void open_many(void)
{
	mount_work();
	for (int i = 0; i < 1000; i++)
		file_put(open_file("/work/file", O_WRONLY));
}

static void closed_files_give_their_handles_back(void **state)
{
	assert_int_equal(run_in_child(open_many), 0);
	assert_int_equal(peer.gofer.handles.count, 1);
}

#define ON_STREAM(test) cmocka_unit_test_setup_teardown(test, peer_start_on_stream, peer_stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_STREAM(reads_and_writes_go_by_handle),
		ON_STREAM(a_private_mapping_is_made_from_a_copy),
		ON_STREAM(locks_reach_the_host),
		ON_STREAM(host_changes_are_heard),
		ON_STREAM(closed_files_give_their_handles_back),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
