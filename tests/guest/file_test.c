// Descriptors, and reading, writing and mapping regular files and memfds.
#include <linux/close_range.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#include "tests/guest/file_fixture.h"

#define PAGE 4096L
#define MEBIBYTE (1L << 20)

static void lowest_free_descriptor_is_used(void **state)
{
	int first = open_with_text("file", "");
	for (int i = 1; i < 200; i++)
		assert_int_equal(dup(first), first + i);
	assert_succeeds(close_range(first + 60, first + 70, 0));
	assert_int_equal(fcntl(first, F_DUPFD_CLOEXEC, first + 65), first + 65);
	assert_int_equal(dup(first), first + 60);
	assert_int_equal(fcntl(first, F_DUPFD, first + 71), first + 200);
	assert_int_equal(fcntl(first + 65, F_GETFD), FD_CLOEXEC);
	assert_int_equal(dup2(first, first + 65), first + 65);
	assert_int_equal(fcntl(first + 65, F_GETFD), 0);
	assert_fails(dup3(first, first, 0), EINVAL);
	assert_fails(dup2(first, -1), EBADF);
}

static void descriptor_limit_stops_an_open_before_it_creates(void **state)
{
	int last = open_with_text("file", "");
	struct rlimit old;
	getrlimit(RLIMIT_NOFILE, &old);
	assert_succeeds(setrlimit(RLIMIT_NOFILE, &(struct rlimit){last + 1, old.rlim_max}));
	assert_fails(open("new", O_CREAT | O_WRONLY, 0644), EMFILE);
	assert_fails(dup2(last, last + 1), EBADF);
	assert_fails(fcntl(last, F_DUPFD, last + 1), EINVAL);
	assert_succeeds(setrlimit(RLIMIT_NOFILE, &old));
	assert_fails(access("new", F_OK), ENOENT);
}

static void path_descriptor_only_names(void **state)
{
	make_file("file", "text");
	int fd = open("file", O_PATH | O_RDWR | O_TRUNC);
	struct stat status;
	char byte;
	assert_succeeds(fstat(fd, &status));
	assert_int_equal(status.st_size, 4);
	assert_int_equal(fcntl(fd, F_GETFL), O_PATH);
	assert_fails(read(fd, &byte, 1), EBADF);
	assert_fails(fchmod(fd, 0600), EBADF);
}

static void duplicates_share_a_position_and_appends_go_last(void **state)
{
	int fd = open_with_text("file", "0123456789"), twin = dup(fd);
	char two[2];
	assert_int_equal(read(fd, two, 2), 2);
	assert_int_equal(pwrite(twin, "x", 1, 9), 1);
	assert_int_equal(write(twin, "ab", 2), 2);
	assert_succeeds(fcntl(fd, F_SETFL, O_APPEND));
	assert_int_equal(writev(twin, (struct iovec[]){{"e", 1}, {NULL, 0}, {"nd", 2}}, 3), 3);
	assert_int_equal(lseek(fd, 0, SEEK_CUR), 13);
	assert_fails(lseek(fd, -14, SEEK_END), EINVAL);
	assert_file_holds("file", "01ab45678xend");
}

static void appends_of_several_processes_lose_nothing(void **state)
{
	enum {
		WRITERS = 3,
		LINES = 200
	};
	pid_t writers[WRITERS];
	for (int i = 0; i < WRITERS; i++) {
		writers[i] = fork_child();
		if (writers[i] != 0)
			continue;
		int fd = open("log", O_CREAT | O_WRONLY | O_APPEND, 0644), written = 0;
		while (written < LINES && write(fd, "line\n", 5) == 5)
			written++;
		_exit(written != LINES);
	}
	for (int i = 0; i < WRITERS; i++)
		assert_int_equal(outcome_of(writers[i]), 0);
	assert_int_equal(status_of("log").st_size, WRITERS * LINES * 5);
}

static void holes_read_as_zeros_and_take_no_room(void **state)
{
	int fd = open_with_text("file", "start");
	assert_int_equal(pwrite(fd, "end", 3, 64 * MEBIBYTE), 3);
	assert_true(status_of("file").st_blocks * S_BLKSIZE < MEBIBYTE);
	assert_int_equal(lseek(fd, 32 * MEBIBYTE, SEEK_DATA), 64 * MEBIBYTE);
	assert_fails(lseek(fd, 65 * MEBIBYTE, SEEK_HOLE), ENXIO);
	assert_succeeds(ftruncate(fd, 2));
	assert_succeeds(ftruncate(fd, 5));
	char bytes[8];
	assert_int_equal(pread(fd, bytes, sizeof bytes, 0), 5);
	assert_memory_equal(bytes, "st\0\0\0", 5);
}

static void mapping_and_descriptor_see_one_file(void **state)
{
	int fd = open_with_text("file", "before");
	char *shared = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	assert_succeeds(shared);
	assert_int_equal(pwrite(fd, "B", 1, 0), 1);
	assert_int_equal(shared[0], 'B');
	close(fd);
	shared[5] = 'E';
	assert_file_holds("file", "BeforE");
	assert_succeeds(munmap(shared, PAGE));
	assert_file_holds("file", "BeforE");
}

static volatile sig_atomic_t size_signals;

static void count_size_signal(int signal)
{
	size_signals++;
}

static void size_limit_cuts_a_write_then_signals(void **state)
{
	int fd = open_with_text("file", "");
	struct rlimit old;
	getrlimit(RLIMIT_FSIZE, &old);
	size_signals = 0;
	signal(SIGXFSZ, count_size_signal);
	assert_succeeds(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, old.rlim_max}));
	long first = write(fd, "123456", 6), second = write(fd, "7", 1), grown = ftruncate(fd, 5);
	assert_succeeds(setrlimit(RLIMIT_FSIZE, &old));
	assert_int_equal(first, 4);
	assert_true(second == -1 && grown == -1);
	assert_int_equal(size_signals, 2);
}

static void copy_file_range_moves_what_there_is(void **state)
{
	int from = open_with_text("from", "0123456789"), to = open_with_text("to", "ab");
	off_t offset = 6;
	lseek(to, 1, SEEK_SET);
	assert_int_equal(copy_file_range(from, &offset, to, NULL, 100, 0), 4);
	assert_int_equal(offset, 10);
	assert_int_equal(lseek(from, 0, SEEK_CUR), 0);
	assert_int_equal(lseek(to, 0, SEEK_CUR), 5);
	assert_file_holds("to", "a6789");
	assert_fails(copy_file_range(from, NULL, from, &(off_t){2}, 5, 0), EINVAL);
}

static void running_program_and_writer_exclude_each_other(void **state)
{
	int copy = open("sleep", O_CREAT | O_WRONLY | O_CLOEXEC, 0755);
	assert_true(sendfile(copy, open("/bin/sleep", O_RDONLY), NULL, 64 * MEBIBYTE) > 0);
	char *arguments[] = {"sleep", "60", NULL};
	pid_t child;
	assert_int_equal(posix_spawn(&child, "./sleep", NULL, NULL, arguments, environ), ETXTBSY);
	close(copy);
	assert_int_equal(posix_spawn(&child, "./sleep", NULL, NULL, arguments, environ), 0);
	int refusal = open("sleep", O_WRONLY) < 0 ? errno : 0;
	assert_true(child > 0 && kill(child, SIGKILL) == 0);
	assert_int_equal(outcome_of(child), -SIGKILL);
	assert_int_equal(refusal, ETXTBSY);
	assert_succeeds(open("sleep", O_WRONLY));
}

static void seals_hold(void **state)
{
	assert_fails(fcntl(memfd_create("plain", 0), F_ADD_SEALS, F_SEAL_GROW), EPERM);
	int fd = memfd_create("sealed", MFD_ALLOW_SEALING);
	assert_succeeds(ftruncate(fd, PAGE));
	assert_succeeds(fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK));
	assert_fails(ftruncate(fd, 1), EPERM);
	assert_fails(pwrite(fd, "x", 1, PAGE), EPERM);

	void *writable = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	assert_fails(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE), EBUSY);
	assert_succeeds(munmap(writable, PAGE));
	assert_succeeds(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SEAL));
	assert_fails(write(fd, "x", 1), EPERM);
	assert_fails(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, 0), EPERM);
	assert_fails(fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE), EPERM);
	assert_int_equal(fcntl(fd, F_GET_SEALS), F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_WRITE | F_SEAL_SEAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		file_test(lowest_free_descriptor_is_used),
		file_test(descriptor_limit_stops_an_open_before_it_creates),
		file_test(path_descriptor_only_names),
		file_test(duplicates_share_a_position_and_appends_go_last),
		file_test(appends_of_several_processes_lose_nothing),
		file_test(holes_read_as_zeros_and_take_no_room),
		file_test(mapping_and_descriptor_see_one_file),
		file_test(size_limit_cuts_a_write_then_signals),
		file_test(copy_file_range_moves_what_there_is),
		file_test(running_program_and_writer_exclude_each_other),
		file_test(seals_hold),
	};
	return run_file_tests(tests);
}
