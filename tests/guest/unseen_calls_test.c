// Calls that a sandbox may answer without its kernel hearing of them at once. The two processes of each test
// take turns through shared memory alone, so that no other call brings the kernel up to date.
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "tests/guest/file_fixture.h"
#include "tests/guest/scenario.h"

#define PAGE 4096L

static _Atomic int *step;
static volatile sig_atomic_t handled;

static void await_step(int number)
{
	while (*step < number)
		__builtin_ia32_pause();
}

// Lets the other process act, and waits until it has.
static void pass_turn(void)
{
	await_step(++*step + 1);
}

// Runs `body` in a child, and returns when that first passes the turn.
static pid_t start(void (*body)(void))
{
	step = mmap(NULL, sizeof *step, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(step, MAP_FAILED);
	pid_t child = child_running(body);
	await_step(1);
	return child;
}

static void finish(pid_t child)
{
	++*step;
	assert_int_equal(outcome_of(child), 0);
	munmap(step, sizeof *step);
}

static void count_signal(int signal)
{
	handled++;
}

static void change_mask(int how, int signal)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, signal);
	CHECK(sigprocmask(how, &set, NULL) == 0);
}

static void handle_and_block(void)
{
	signal(SIGTERM, count_signal);
	signal(SIGUSR1, count_signal);
	change_mask(SIG_BLOCK, SIGUSR1);
	pass_turn();
	while (!handled)
		continue;
	CHECK(handled == 1);
	change_mask(SIG_UNBLOCK, SIGUSR1);
	CHECK(handled == 2);
}

static void a_sender_sees_the_latest_mask_and_actions(void **state)
{
	pid_t child = start(handle_and_block);
	assert_succeeds(kill(child, SIGUSR1));
	assert_succeeds(kill(child, SIGTERM));
	finish(child);
}

static void change_many_actions(void)
{
	struct sigaction action = {.sa_handler = count_signal, .sa_flags = SA_RESETHAND | 0x400}, old;
	sigfillset(&action.sa_mask);
	for (int round = 0; round < 200; round++) {
		CHECK(sigaction(SIGUSR1, &action, &old) == 0 && old.sa_handler == SIG_DFL);
		CHECK(sigaction(SIGUSR1, NULL, &old) == 0 && old.sa_handler == count_signal);
		CHECK(!(old.sa_flags & 0x400) && !sigismember(&old.sa_mask, SIGKILL));
		if (round % 50)
			signal(SIGUSR1, SIG_DFL);
		else
			raise(SIGUSR1);
	}
	CHECK(handled == 4);
	CHECK_FAILS(sigaction(SIGKILL, &action, NULL), EINVAL);
	CHECK_FAILS(syscall(SYS_rt_sigprocmask, SIG_BLOCK, 8, NULL, 8), EFAULT);
	CHECK_FAILS(syscall(SYS_rt_sigaction, SIGUSR1, NULL, 8, 8), EFAULT);
}

static void actions_read_back_as_the_kernel_keeps_them(void **state)
{
	assert_int_equal(outcome_of(child_running(change_many_actions)), 0);
}

static int ignore_and_execute(void *unused)
{
	signal(SIGUSR1, SIG_IGN);
	return execl("/bin/true", "true", NULL);
}

static void share_actions_with_a_child(void)
{
	static char stack[64 * 1024];
	struct sigaction action;
	CHECK(clone(ignore_and_execute, stack + sizeof stack,
		    CLONE_VM | CLONE_VFORK | CLONE_SIGHAND | SIGCHLD, NULL) > 0);
	CHECK(sigaction(SIGUSR1, NULL, &action) == 0 && action.sa_handler == SIG_IGN);
}

#define UNUSED_FD 50

static void open_and_close(void)
{
	while (dup(0) < UNUSED_FD - 1)
		continue;
	CHECK(open("file", O_RDONLY) == UNUSED_FD && close(UNUSED_FD) == 0);
	pass_turn();
	CHECK_FAILS(close(UNUSED_FD), EBADF);
}

static void a_closed_descriptor_is_gone_for_others(void **state)
{
	make_file("file", "text");
	pid_t child = start(open_and_close);
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/fd/%d", child, UNUSED_FD);
	assert_fails(access(path, F_OK), ENOENT);
	finish(child);
}

static void close_last(void)
{
	int shared_fd = open("locked", O_RDONLY);
	pid_t locker = fork();
	if (!locker) {
		await_step(2);
		CHECK(flock(shared_fd, LOCK_EX) == 0 && close(shared_fd) == 0);
		++*step;
		_exit(0);
	}
	*step = 1;
	await_step(3);
	CHECK(close(shared_fd) == 0);
	pass_turn();
}

static void lock_after_the_last_close(void)
{
	pid_t child = start(close_last);
	++*step;
	await_step(4);
	int fd = open("locked", O_RDONLY), result = flock(fd, LOCK_EX | LOCK_NB);
	close(fd);
	finish(child);
	assert_int_equal(result, 0);
}

static void a_lock_ends_with_the_last_close(void **state)
{
	make_file("locked", "text");
	lock_after_the_last_close();
	assert_succeeds(unlink("locked"));
	assert_succeeds(mkdir("locked", 0755));
	lock_after_the_last_close();
}

static void copy_and_close(void)
{
	char entries[256];
	int fd = open("folder", O_RDONLY);
	CHECK(fcntl(fd, F_DUPFD_CLOEXEC, UNUSED_FD) == UNUSED_FD);
	CHECK(fcntl(fd, F_DUPFD, UNUSED_FD) == UNUSED_FD + 1);
	CHECK(fcntl(UNUSED_FD, F_DUPFD, UNUSED_FD) == UNUSED_FD + 2);
	CHECK(close(fd) == 0 && close(UNUSED_FD + 1) == 0);
	CHECK_FAILS(close(fd), EBADF);
	CHECK_FAILS(fcntl(fd, F_DUPFD, 0), EBADF);
	pass_turn();
	CHECK(fcntl(UNUSED_FD, F_GETFD) == FD_CLOEXEC && fcntl(UNUSED_FD + 2, F_GETFD) == 0);
	CHECK(fcntl(UNUSED_FD, F_DUPFD, 0) == fd);
	CHECK(syscall(SYS_getdents64, fd, entries, sizeof entries) > 0);
	CHECK(syscall(SYS_getdents64, UNUSED_FD + 2, entries, sizeof entries) == 0);
}

static void others_see_the_latest_copies_of_a_folder(void **state)
{
	assert_succeeds(mkdir("folder", 0755));
	pid_t child = start(copy_and_close);
	bool is_open[3];
	for (int i = 0; i < 3; i++) {
		char path[64];
		snprintf(path, sizeof path, "/proc/%d/fd/%d/../folder", child, UNUSED_FD + i);
		is_open[i] = access(path, F_OK) == 0;
	}
	finish(child);
	assert_true(is_open[0] && !is_open[1] && is_open[2]);
}

static void copy_up_to_the_limit(void)
{
	for (int limit = 40; limit <= 100; limit += 60) {
		CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)limit, 100}) == 0);
		int fd = open("folder", O_RDONLY);
		for (int copy = 30; copy < limit; copy++)
			CHECK(fcntl(fd, F_DUPFD, 30) == copy);
		CHECK_FAILS(fcntl(fd, F_DUPFD, 30), EMFILE);
		CHECK_FAILS(fcntl(fd, F_DUPFD, limit), EINVAL);
		for (int copy = 30; copy < limit; copy++)
			CHECK(close(copy) == 0);
	}
}

static void copies_of_a_folder_keep_to_the_limit(void **state)
{
	assert_succeeds(mkdir("folder", 0755));
	assert_int_equal(outcome_of(child_running(copy_up_to_the_limit)), 0);
}

static void close_all_copies(void)
{
	int fd = open("folder", O_RDONLY), copy = fcntl(fd, F_DUPFD, 0);
	CHECK(close(fd) == 0 && close(copy) == 0);
	pass_turn();
	pass_turn();
}

static void a_watch_misses_the_close_of_a_copy_before_it(void **state)
{
	struct inotify_event event;
	int events = inotify_init1(IN_NONBLOCK);
	assert_succeeds(mkdir("folder", 0755));
	pid_t child = start(close_all_copies);
	assert_true(inotify_add_watch(events, "folder", IN_CLOSE) > 0);
	pass_turn();
	finish(child);
	assert_fails(read(events, &event, sizeof event), EAGAIN);
	close(events);
}

// Of the host's own files, a short one and a long one.
static const char *const system_files[] = {"/usr/bin/ldd", "/usr/bin/env"};

static void read_in_pieces(const char *path, const char *content, long size, long piece)
{
	static char text[1 << 16];
	int fd = open(path, O_RDONLY);
	CHECK(pread(fd, text, 100, 10) == 100 && memcmp(text, content + 10, 100) == 0);
	for (long at = 0, got = 1; got && at < 20 * piece; at += got) {
		got = read(fd, text, (size_t)piece);
		CHECK(got == (size - at < piece ? size - at : piece));
		CHECK(memcmp(text, content + at, (size_t)got) == 0 && lseek(fd, 0, SEEK_CUR) == at + got);
	}
	CHECK(close(fd) == 0);
	fd = open(path, O_RDONLY);
	CHECK(pread(fd, text, (size_t)piece, size - 1) == 1 && *text == content[size - 1]);
	CHECK(pread(fd, text, (size_t)piece, size + 1) == 0 && close(fd) == 0);
	fd = open(path, O_RDONLY);
	CHECK_FAILS(syscall(SYS_read, fd, 8, piece), EFAULT);
	CHECK_FAILS(pread(fd, text, (size_t)piece, -1), EINVAL);
	CHECK(lseek(fd, 0, SEEK_CUR) == 0 && close(fd) == 0);
}

static void read_system_files(void)
{
	static const long pieces[] = {1, 832, 1024, 1025, 4096, 4096, 1 << 16, 1 << 16, 1};
	for (size_t i = 0; i < 2; i++) {
		int fd = open(system_files[i], O_RDONLY);
		long size = lseek(fd, 0, SEEK_END);
		const char *content = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0);
		CHECK(content != MAP_FAILED);
		for (size_t j = 0; j < sizeof pieces / sizeof *pieces; j++)
			read_in_pieces(system_files[i], content, size, pieces[j]);
	}
}

static void read_a_little(void)
{
	char text[8];
	while (dup(0) < UNUSED_FD - 1)
		continue;
	CHECK(open(system_files[0], O_RDONLY) == UNUSED_FD && read(UNUSED_FD, text, 7) == 7);
	pass_turn();
}

static void others_see_the_latest_position(void **state)
{
	pid_t child = start(read_a_little);
	char path[64], line[64] = "";
	snprintf(path, sizeof path, "/proc/%d/fdinfo/%d", child, UNUSED_FD);
	FILE *info = fopen(path, "r");
	assert_non_null(info);
	assert_non_null(fgets(line, sizeof line, info));
	fclose(info);
	finish(child);
	assert_string_equal(line, "pos:\t7\n");
}

static void open_and_tell(void)
{
	char byte;
	int fd = open("file", O_RDONLY);
	CHECK(read(fd, &byte, 1) == 1 && lseek(fd, 0, SEEK_CUR) == 1 && !isatty(fd) && errno == ENOTTY);
	if (!fork()) {
		await_step(2);
		CHECK(read(fd, &byte, 1) == 1);
		++*step;
		_exit(0);
	}
	*step = 1;
	await_step(3);
	CHECK(lseek(fd, 0, SEEK_CUR) == 2 && close(fd) == 0);
	CHECK_FAILS(lseek(fd, 0, SEEK_CUR), EBADF);
}

static void the_position_shows_the_reads_of_others(void **state)
{
	make_file("file", "text");
	finish(start(open_and_tell));
}

static void append_while_it_waits(void (*body)(void))
{
	make_file("file", "text");
	pid_t child = start(body);
	int fd = open("file", O_WRONLY | O_APPEND);
	assert_int_equal(write(fd, "..", 2), 2);
	close(fd);
	finish(child);
}

static void open_and_ask(void)
{
	struct stat status;
	int fd = open("file", O_RDONLY);
	pass_turn();
	CHECK(fstat(fd, &status) == 0 && status.st_size == 6);
}

static void the_status_shows_a_write_since_the_open(void **state)
{
	append_while_it_waits(open_and_ask);
}

static void read_to_the_end(void)
{
	char text[16];
	int fd = open("file", O_RDONLY);
	CHECK(read(fd, text, sizeof text) == 4);
	CHECK(read(fd, text, sizeof text) == 0);
	CHECK_FAILS(syscall(SYS_getdents64, fd, text, sizeof text), ENOTDIR);
	CHECK(lseek(fd, 1, SEEK_SET) == 1 && read(fd, text, sizeof text) == 3);
	CHECK_FAILS(syscall(SYS_read, fd, -PAGE, sizeof text), EFAULT);
	CHECK(lseek(fd, 1, SEEK_SET) == 1 && read(fd, text, sizeof text) == 3);
	pass_turn();
	CHECK(read(fd, text, sizeof text) == 2 && close(fd) == 0);
	CHECK_FAILS(read(fd, text, sizeof text), EBADF);
}

static void the_end_of_a_file_moves_with_a_write(void **state)
{
	append_while_it_waits(read_to_the_end);
}

static void list_to_the_end(void)
{
	char entries[256];
	int fd = open("folder", O_RDONLY);
	if (!fork()) {
		await_step(2);
		CHECK(lseek(fd, 0, SEEK_SET) == 0);
		++*step;
		_exit(0);
	}
	long size = syscall(SYS_getdents64, fd, entries, sizeof entries);
	CHECK(size > 0 && syscall(SYS_getdents64, fd, entries, sizeof entries) == 0);
	*step = 1;
	await_step(3);
	CHECK(syscall(SYS_getdents64, fd, entries, sizeof entries) == size);
	CHECK(read(fd, entries, sizeof entries) == -1);
}

static void a_listing_starts_again_when_another_rewinds_it(void **state)
{
	assert_succeeds(mkdir("folder", 0755));
	finish(start(list_to_the_end));
}

static void open_folder_and_ask(void)
{
	struct stat before, after;
	int fd = open("folder", O_RDONLY | O_CLOEXEC);
	CHECK(fstat(fd, &before) == 0 && (fcntl(fd, F_GETFL) & (O_ACCMODE | O_NONBLOCK)) == O_RDONLY);
	pass_turn();
	CHECK(fstat(fd, &after) == 0 && (before.st_nlink == 1 || after.st_nlink == before.st_nlink + 1));
	for (int round = 0; round < 4; round++) {
		int flag = round < 2 ? FD_CLOEXEC : 0;
		CHECK(fcntl(fd, F_SETFD, flag) == 0 && fcntl(fd, F_GETFD) == flag);
	}
	CHECK(fcntl(fd, F_SETFL, O_NONBLOCK) == 0 && (fcntl(fd, F_GETFL) & O_NONBLOCK) && close(fd) == 0);
	CHECK_FAILS(fcntl(fd, F_GETFL), EBADF);
}

static void a_folder_shows_its_latest_status_and_flags(void **state)
{
	assert_succeeds(mkdir("folder", 0755));
	pid_t child = start(open_folder_and_ask);
	assert_succeeds(mkdir("folder/new", 0755));
	finish(child);
}

static void close_between_turns(void)
{
	CHECK(close(open("folder", O_RDONLY)) == 0);
	pass_turn();
	int fd = open("file", O_RDONLY);
	pass_turn();
	CHECK(close(fd) == 0);
	pass_turn();
}

static void a_watch_sees_just_the_closes_that_come_after_it(void **state)
{
	struct inotify_event event;
	int events = inotify_init1(IN_NONBLOCK);
	assert_succeeds(mkdir("folder", 0755));
	make_file("file", "text");
	pid_t child = start(close_between_turns);
	assert_true(inotify_add_watch(events, "folder", IN_CLOSE) > 0);
	pass_turn();
	int watch = inotify_add_watch(events, "file", IN_CLOSE);
	pass_turn();
	ssize_t size = read(events, &event, sizeof event);
	finish(child);
	close(events);
	assert_int_equal(size, sizeof event);
	assert_int_equal(event.wd, watch);
}

static void miss_twice(const char *path, int error)
{
	CHECK_FAILS(access(path, F_OK), error);
	CHECK_FAILS(access(path, F_OK), error);
}

static void look_again(void)
{
	char target[8];
	miss_twice("folder/new", ENOENT);
	pass_turn();
	CHECK(access("folder/new", F_OK) == 0);
	CHECK_FAILS(readlink("folder/new", target, sizeof target), EINVAL);
	pass_turn();
	CHECK(readlink("folder/new", target, sizeof target) == 1);
	miss_twice("new", ENOENT);
	CHECK(chdir("folder") == 0 && access("new", F_OK) == 0);
	miss_twice("other", ENOENT);
	CHECK(chmod(".", 0) == 0);
	miss_twice("other", geteuid() ? EACCES : ENOENT);
}

static void a_failure_ends_with_its_cause(void **state)
{
	assert_succeeds(mkdir("folder", 0700));
	assert_succeeds(symlink(".", "link"));
	pid_t child = start(look_again);
	make_file("folder/new", "");
	pass_turn();
	assert_succeeds(rename("link", "folder/new"));
	finish(child);
	assert_succeeds(chmod("folder", 0700));
}

// Unless the host promises any amount of memory, it refuses these only when it is asked.
static void ask_for_too_much(void)
{
	const size_t size = (size_t)1 << 44;
	char *place = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	CHECK(place != MAP_FAILED && munmap(place, size) == 0);
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
	if (mmap(place, size, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED)
		return;
	CHECK(errno == ENOMEM);
	CHECK(mmap(place, 4096, PROT_READ | PROT_WRITE, flags, -1, 0) == place && !*place);
	long end = syscall(SYS_brk, 0);
	CHECK(syscall(SYS_brk, end + size) == end && syscall(SYS_brk, 0) == end);
}

static void refused_memory_leaves_no_trace(void **state)
{
	assert_int_equal(outcome_of(child_running(ask_for_too_much)), 0);
}

static char *heap_base;

static bool break_moves(long pages)
{
	return syscall(SYS_brk, heap_base + pages * PAGE) == (long)(heap_base + pages * PAGE);
}

// An allocator's habit, for which a sandbox may keep pages above the break.
static void trim_often(void)
{
	for (int round = 0; round < 100; round++) {
		CHECK(break_moves(32) && !heap_base[31 * PAGE]);
		heap_base[31 * PAGE] = 1;
		CHECK(break_moves(1));
	}
}

static void find_heap_base(void)
{
	heap_base = (char *)((syscall(SYS_brk, 0) + 64 * PAGE) & -PAGE);
}

static void trim_and_grow(void)
{
	trim_often();
	CHECK(break_moves(7));
	pass_turn();
}

static void others_see_the_latest_break(void **state)
{
	find_heap_base();
	pid_t child = start(trim_and_grow);
	char path[64], line[256], wanted[32];
	snprintf(path, sizeof path, "/proc/%d/maps", child);
	snprintf(wanted, sizeof wanted, "-%08lx rw-p", (long)(heap_base + 7 * PAGE));
	FILE *maps = fopen(path, "r");
	assert_non_null(maps);
	bool is_found = false;
	while (fgets(line, sizeof line, maps))
		is_found |= strstr(line, wanted) && strstr(line, "[heap]");
	fclose(maps);
	finish(child);
	assert_true(is_found);
}

static void grow_against_obstacles(void)
{
	trim_often();
	CHECK(mmap(heap_base + 32 * PAGE, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
	      MAP_FAILED);
	CHECK(!break_moves(32) && break_moves(31) && break_moves(1));
	CHECK(munmap(heap_base + 32 * PAGE, PAGE) == 0);
	trim_often();
	CHECK(setrlimit(RLIMIT_DATA, &(struct rlimit){PAGE, PAGE}) == 0 && !break_moves(2));
}

static void a_trimmed_heap_keeps_to_its_limit_and_off_its_neighbour(void **state)
{
	find_heap_base();
	assert_int_equal(outcome_of(child_running(grow_against_obstacles)), 0);
}

static void grow_after_a_pause(void)
{
	trim_often();
	pass_turn();
	struct rlimit stack;
	CHECK(getrlimit(RLIMIT_STACK, &stack) == 0 && stack.rlim_cur == 64 * PAGE &&
	      stack.rlim_max == 65 * PAGE);
	CHECK(!break_moves(2));
}

static void a_limit_from_outside_holds_at_once(void **state)
{
	find_heap_base();
	pid_t child = start(grow_after_a_pause);
	assert_succeeds(prlimit(child, RLIMIT_STACK, &(struct rlimit){64 * PAGE, 65 * PAGE}, NULL));
	assert_succeeds(prlimit(child, RLIMIT_DATA, &(struct rlimit){PAGE, PAGE}, NULL));
	finish(child);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		file_test(a_sender_sees_the_latest_mask_and_actions),
		file_test(actions_read_back_as_the_kernel_keeps_them),
		SCENARIO(share_actions_with_a_child),
		file_test(a_closed_descriptor_is_gone_for_others),
		file_test(a_lock_ends_with_the_last_close),
		file_test(others_see_the_latest_copies_of_a_folder),
		file_test(copies_of_a_folder_keep_to_the_limit),
		file_test(a_watch_misses_the_close_of_a_copy_before_it),
		SCENARIO(read_system_files),
		file_test(others_see_the_latest_position),
		file_test(the_position_shows_the_reads_of_others),
		file_test(the_status_shows_a_write_since_the_open),
		file_test(the_end_of_a_file_moves_with_a_write),
		file_test(a_listing_starts_again_when_another_rewinds_it),
		file_test(a_folder_shows_its_latest_status_and_flags),
		file_test(a_watch_sees_just_the_closes_that_come_after_it),
		file_test(a_failure_ends_with_its_cause),
		file_test(refused_memory_leaves_no_trace),
		file_test(others_see_the_latest_break),
		file_test(a_trimmed_heap_keeps_to_its_limit_and_off_its_neighbour),
		file_test(a_limit_from_outside_holds_at_once),
	};
	return run_file_tests(tests);
}
