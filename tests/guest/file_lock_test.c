// Record locks, flock, leases, and the signals that a file sends to its owner.
#include <signal.h>
#include <sys/file.h>

#include "tests/guest/file_fixture.h"

static int set_lock(int fd, int command, short type, off_t start, off_t length)
{
	return fcntl(fd, command, &(struct flock){type, SEEK_SET, start, length, 0});
}

// What a writer of everything from `start` on would run into, asked through an open file of its own.
static struct flock first_lock_from(int fd, off_t start)
{
	struct flock lock = {F_WRLCK, SEEK_SET, start, 0, 0};
	assert_succeeds(fcntl(fd, F_OFD_GETLK, &lock));
	return lock;
}

static void assert_lock(struct flock lock, short type, off_t start, off_t length)
{
	assert_int_equal(lock.l_type, type);
	assert_int_equal(lock.l_start, start);
	assert_int_equal(lock.l_len, length);
}

static void ranges_split_and_merge(void **state)
{
	int fd = open_with_text("file", "");
	assert_succeeds(set_lock(fd, F_SETLK, F_RDLCK, 10, 10));
	assert_succeeds(set_lock(fd, F_SETLK, F_RDLCK, 30, -10));
	assert_lock(first_lock_from(fd, 0), F_RDLCK, 10, 20);
	assert_succeeds(set_lock(fd, F_SETLK, F_WRLCK, 15, 5));
	assert_succeeds(set_lock(fd, F_SETLK, F_UNLCK, 22, 2));
	assert_lock(first_lock_from(fd, 0), F_RDLCK, 10, 5);
	assert_lock(first_lock_from(fd, 15), F_WRLCK, 15, 5);
	assert_lock(first_lock_from(fd, 20), F_RDLCK, 20, 2);
	assert_lock(first_lock_from(fd, 22), F_RDLCK, 24, 6);
	assert_int_equal(first_lock_from(fd, 30).l_type, F_UNLCK);
	assert_fails(set_lock(fd, F_SETLK, F_RDLCK, INT64_MAX, 2), EOVERFLOW);
	assert_fails(set_lock(fd, F_SETLK, F_RDLCK, 1, -2), EINVAL);
}

static void holder_is_named_by_its_pid(void **state)
{
	int fd = open_with_text("file", "");
	assert_succeeds(set_lock(fd, F_SETLK, F_WRLCK, 0, 0));
	pid_t child = fork_child();
	if (child == 0) {
		struct flock lock = {.l_type = F_RDLCK};
		_exit(fcntl(fd, F_GETLK, &lock) != 0 || lock.l_pid != getppid() ||
		      set_lock(fd, F_SETLK, F_RDLCK, 5, 1) == 0);
	}
	assert_int_equal(outcome_of(child), 0);
}

static void any_close_drops_posix_locks_but_only_the_last_drops_the_others(void **state)
{
	int fd = open_with_text("file", ""), observer = open("file", O_RDWR);
	assert_succeeds(set_lock(fd, F_SETLK, F_WRLCK, 0, 1));
	assert_succeeds(set_lock(fd, F_OFD_SETLK, F_WRLCK, 1, 1));
	assert_succeeds(flock(fd, LOCK_EX));
	close(dup(fd));
	assert_lock(first_lock_from(observer, 0), F_WRLCK, 1, 1);
	assert_int_equal(first_lock_from(observer, 0).l_pid, -1);
	assert_fails(flock(observer, LOCK_SH | LOCK_NB), EWOULDBLOCK);
	close(fd);
	assert_int_equal(first_lock_from(observer, 0).l_type, F_UNLCK);
	assert_succeeds(flock(observer, LOCK_EX | LOCK_NB));
}

static void exactly_one_side_of_a_deadlock_is_refused(void **state)
{
	int fd = open_with_text("file", ""), ready[2];
	char byte;
	assert_succeeds(pipe(ready));
	assert_succeeds(set_lock(fd, F_SETLK, F_WRLCK, 0, 1));
	pid_t child = fork_child();
	if (child == 0) {
		if (set_lock(fd, F_SETLK, F_WRLCK, 1, 1) != 0 || write(ready[1], "", 1) != 1)
			_exit(1);
		byte = (char)(set_lock(fd, F_SETLKW, F_WRLCK, 0, 1) == 0 ? 0 : errno);
		_exit(write(ready[1], &byte, 1) != 1);
	}
	assert_int_equal(read(ready[0], &byte, 1), 1);
	int own = set_lock(fd, F_SETLKW, F_WRLCK, 1, 1) == 0 ? 0 : errno;
	close(fd);
	assert_int_equal(read(ready[0], &byte, 1), 1);
	assert_int_equal(own + byte, EDEADLK);
	assert_int_equal(outcome_of(child), 0);
}

// Has the file send a blocked real-time signal, for assert_signal_from to take.
static void listen_to(int fd)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGRTMIN);
	assert_succeeds(sigprocmask(SIG_BLOCK, &set, NULL));
	assert_succeeds(fcntl(fd, F_SETSIG, SIGRTMIN));
}

static void assert_signal_from(int fd, int reason)
{
	sigset_t set;
	siginfo_t info;
	sigemptyset(&set);
	sigaddset(&set, SIGRTMIN);
	assert_int_equal(sigtimedwait(&set, &info, &(struct timespec){.tv_sec = 30}), SIGRTMIN);
	assert_int_equal(info.si_fd, fd);
	assert_int_equal(info.si_code, reason);
}

static void writer_breaks_a_lease(void **state)
{
	int writer = open_with_text("file", ""), fd = open("file", O_RDONLY);
	assert_fails(fcntl(fd, F_SETLEASE, F_RDLCK), EAGAIN);
	close(writer);
	listen_to(fd);
	assert_succeeds(fcntl(fd, F_SETLEASE, F_RDLCK));
	assert_succeeds(open("file", O_RDONLY | O_NONBLOCK));
	assert_fails(open("file", O_WRONLY | O_NONBLOCK), EWOULDBLOCK);
	assert_signal_from(fd, POLL_MSG);
	pid_t child = fork_child();
	if (child == 0)
		_exit(open("file", O_WRONLY) < 0);
	assert_int_equal(fcntl(fd, F_GETLEASE), F_UNLCK);
	assert_succeeds(fcntl(fd, F_SETLEASE, F_UNLCK));
	assert_int_equal(outcome_of(child), 0);
}

static void folder_signals_a_new_name(void **state)
{
	int folder = open(".", O_RDONLY);
	listen_to(folder);
	assert_succeeds(fcntl(folder, F_NOTIFY, DN_CREATE));
	make_file("file", "");
	assert_signal_from(folder, POLL_MSG);
}

static void async_pipe_signals_its_owner(void **state)
{
	int ends[2];
	assert_succeeds(pipe(ends));
	listen_to(ends[0]);
	assert_succeeds(fcntl(ends[0], F_SETOWN, getpid()));
	assert_int_equal(fcntl(ends[0], F_GETOWN), getpid());
	assert_succeeds(fcntl(ends[0], F_SETFL, O_ASYNC));
	assert_int_equal(write(ends[1], "x", 1), 1);
	assert_signal_from(ends[0], POLL_IN);
	assert_succeeds(fcntl(ends[0], F_SETFL, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		file_test(ranges_split_and_merge),
		file_test(holder_is_named_by_its_pid),
		file_test(any_close_drops_posix_locks_but_only_the_last_drops_the_others),
		file_test(exactly_one_side_of_a_deadlock_is_refused),
		file_test(writer_breaks_a_lease),
		file_test(folder_signals_a_new_name),
		file_test(async_pipe_signals_its_owner),
	};
	return run_file_tests(tests);
}
