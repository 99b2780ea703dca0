// The Sentry's files over a plain byte stream, where no descriptor passes and everything goes by handle.
#include <errno.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/host.h"
#include "sentry/fs/gofer/cache/cache.h"
#include "sentry/fs/gofer/gofer.h"
#include "sentry/fs/gofer/node.h"
#include "sentry/fs/inotify/inotify.h"
#include "sentry/mm/pager.h"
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
	ASSERT(mounts_init() == 0 && gofer_mount(&(struct gofer_roots){0}, WORK, "/work", 0) == 0);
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
	assert_int_equal(run_in_child_beside(peer_serve, transfer), 0);
	assert_text("work/moved", "by handle");
}

static uint64_t calls_made(void)
{
	return fiber_account()->round_trips;
}

static void read_in_small_pieces(void)
{
	mount_work();
	SCOPED_FD int host = open("work/file", O_WRONLY | O_CLOEXEC);
	ASSERT(ftruncate(host, MIB) == 0);
	SCOPED_FILE struct file *file = open_file("/work/file", O_RDONLY);
	uint64_t before = calls_made();
	nanos began = clock_now();
	char piece[KIB];
	for (off_t offset = 0; offset < (off_t)MIB; offset += sizeof piece)
		ASSERT(file_read_at(file, NULL, piece, sizeof piece, offset) == sizeof piece);
	uint64_t expiries = (uint64_t)((clock_now() - began) / GOFER_LIFETIME);
	ASSERT(calls_made() - before <= 16 + 4 * expiries);
}

static void small_reads_are_served_from_few_calls(void **state)
{
	assert_int_equal(run_in_child_beside(peer_serve, read_in_small_pieces), 0);
}

// Gives the result of preparing it, and the inode number of the memory file.
static int map_and_unmap(const char *path, size_t size, ino_t *number)
{
	SCOPED_FILE struct file *file = open_file(path, O_RDONLY);
	struct mapping_source source;
	ASSERT(file_mmap(file, PROT_READ, false, &source) == 0);
	int error = source.pager->prepare(source.pager, 0, size, false);
	struct stat status;
	ASSERT(fstat(source.host_fd, &status) == 0);
	*number = status.st_ino;
	source.pager->release(source.pager);
	return error;
}

static void make_full_file(const char *path, size_t size)
{
	static char block[64 * KIB];
	memset(block, 'x', sizeof block);
	SCOPED_FD int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	for (size_t done = 0; done < size; done += sizeof block)
		ASSERT(host_write_all(fd, block, sizeof block) == 0);
}

// Blocks of data and of zeros in turn, a hole, and a last block that is short.
static void map_mixed_blocks(void)
{
	static const int fills[] = {'a', 'b', 0, 'c', 0, -1, -1, 'd', 'e'};
	static char wanted[ARRAY_SIZE(fills) * FS_MAX_TRANSFER - 100], mapped[sizeof wanted + 1];
	SCOPED_FD int fd = open("work/mixed", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	for (size_t at = 0; at < sizeof wanted; at += FS_MAX_TRANSFER) {
		int fill = fills[at / FS_MAX_TRANSFER];
		size_t size = min_size(sizeof wanted - at, FS_MAX_TRANSFER);
		ASSERT(fill < 0 ||
		       pwrite(fd, memset(wanted + at, fill, size), size, (off_t)at) == (ssize_t)size);
	}
	mount_work();
	SCOPED_FILE struct file *file = open_file("/work/mixed", O_RDONLY);
	struct mapping_source source;
	ASSERT(file_mmap(file, PROT_READ, false, &source) == 0);
	ASSERT(source.pager->prepare(source.pager, 0, 2 * sizeof wanted, false) == 0);
	ASSERT(pread(source.host_fd, mapped, sizeof mapped, 0) == sizeof wanted);
	ASSERT(memcmp(mapped, wanted, sizeof wanted) == 0);
	source.pager->release(source.pager);
}

static void a_mapping_gets_every_block(void **state)
{
	assert_int_equal(run_in_child_beside(peer_serve, map_mixed_blocks), 0);
}

static struct file *open_small_file(void)
{
	SCOPED_FD int host = open("work/small", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	ASSERT(host_write_all(host, "first", 5) == 0);
	// What is read of a file that has only just changed is not kept.
	fiber_sleep(deadline_after(50 * MILLISECOND));
	mount_work();
	return open_file("/work/small", O_RDONLY);
}

// Gives the number of calls that filling the mapping took.
static uint64_t map_small_file(struct file *file, const char *wanted)
{
	struct mapping_source source;
	ASSERT(file_mmap(file, PROT_READ, false, &source) == 0);
	uint64_t before = calls_made();
	ASSERT(source.pager->prepare(source.pager, 0, 4 * KIB, false) == 0);
	uint64_t calls = calls_made() - before;
	char mapped[16] = {0};
	ASSERT(pread(source.host_fd, mapped, sizeof mapped - 1, 0) > 0 && strcmp(mapped, wanted) == 0);
	source.pager->release(source.pager);
	return calls;
}

static void map_as_opened(void)
{
	SCOPED_FILE struct file *file = open_small_file();
	ASSERT(map_small_file(file, "first") == 0);
}

static void a_small_file_is_mapped_from_what_its_opening_brought(void **state)
{
	assert_int_equal(run_in_child_beside(peer_serve, map_as_opened), 0);
}

static void map_after_a_change(void)
{
	SCOPED_FILE struct file *file = open_small_file();
	SCOPED_FD int host = open("work/small", O_WRONLY | O_CLOEXEC);
	ASSERT(host_write_all(host, "later", 5) == 0);
	fiber_sleep(deadline_after(2 * GOFER_LIFETIME));
	ASSERT(map_small_file(file, "later") == 1);
}

static void a_small_file_that_the_host_has_changed_is_fetched_again(void **state)
{
	assert_int_equal(run_in_child_beside(peer_serve, map_after_a_change), 0);
}

static void map_beyond_the_bound(void)
{
	make_full_file("work/a", 640 * KIB);
	make_full_file("work/b", 640 * KIB);
	make_full_file("work/huge", 4 * MIB);
	// What is read of a file that has only just changed is not kept.
	fiber_sleep(deadline_after(50 * MILLISECOND));
	mount_work();
	cache_set_memory(4 * MIB);
	ino_t first, later;
	ASSERT(map_and_unmap("/work/a", MIB, &first) == 0);
	ASSERT(map_and_unmap("/work/a", MIB, &later) == 0 && later == first);
	ASSERT(map_and_unmap("/work/b", MIB, &later) == 0);
	ASSERT(map_and_unmap("/work/a", MIB, &later) == 0 && later != first);
	ASSERT(map_and_unmap("/work/huge", 4 * MIB, &later) == -ENOMEM);
	ASSERT(map_and_unmap("/work/huge", MIB, &later) == 0);
}

static void mapped_pages_are_kept_within_a_bound(void **state)
{
	assert_int_equal(run_in_child_beside(peer_serve, map_beyond_the_bound), 0);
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
	assert_int_equal(run_in_child_beside(peer_serve, lock), 0);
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
	assert_int_equal(run_in_child_beside(peer_serve, watch), 0);
}

static void open_many(void)
{
	mount_work();
	for (int i = 0; i < 1000; i++)
		file_put(open_file("/work/file", O_WRONLY));
}

static void closed_files_give_their_handles_back(void **state)
{
	assert_int_equal(run_in_child_beside(peer_serve, open_many), 0);
	assert_int_equal(peer.gofer.handles.count, 1);
}

static int keep_listing(size_t size, uint64_t *number)
{
	int fd = memfd_create("listing", MFD_CLOEXEC);
	assert_int_equal(ftruncate(fd, (off_t)size), 0);
	return handles_add(&peer.gofer.handles, (struct handle){.fd = fd, .is_listing = true}, number);
}

static void unfinished_listings_take_bounded_memory(void **state)
{
	uint64_t first, second;
	assert_int_equal(keep_listing(MAX_LISTING_BYTES, &first), 0);
	assert_int_equal(keep_listing(1, &second), -ENOMEM);
	handles_remove(&peer.gofer.handles, first);
	assert_int_equal(keep_listing(1, &second), 0);
}

#define ON_STREAM(test) cmocka_unit_test_setup_teardown(test, peer_start_on_stream, peer_stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_STREAM(reads_and_writes_go_by_handle),
		ON_STREAM(small_reads_are_served_from_few_calls),
		ON_STREAM(a_mapping_gets_every_block),
		ON_STREAM(a_small_file_is_mapped_from_what_its_opening_brought),
		ON_STREAM(a_small_file_that_the_host_has_changed_is_fetched_again),
		ON_STREAM(mapped_pages_are_kept_within_a_bound),
		ON_STREAM(unfinished_listings_take_bounded_memory),
		ON_STREAM(locks_reach_the_host),
		ON_STREAM(host_changes_are_heard),
		ON_STREAM(closed_files_give_their_handles_back),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
