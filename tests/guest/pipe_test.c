// Pipes, FIFOs, and moving bytes between files.
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tests/guest/stream_checks.h"

#define CAPACITY 65536

static char block[4 * CAPACITY];

struct ends {
	int reader, writer;
};

static struct ends make_pipe(int flags)
{
	int fds[2];
	assert_int_equal(pipe2(fds, flags), 0);
	return (struct ends){fds[0], fds[1]};
}

static int file_holding(const char *text)
{
	int fd = open("/tmp", O_TMPFILE | O_RDWR, 0600);
	write_text(fd, text);
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	return fd;
}

static void a_reader_gets_the_rest_and_then_the_end(void **state)
{
	struct ends ends = make_pipe(0);
	assert_int_equal(readiness_of(ends.reader), 0);
	write_text(ends.writer, "one");
	write_text(ends.writer, "two");
	close(ends.writer);
	int count;
	assert_int_equal(ioctl(ends.reader, FIONREAD, &count), 0);
	assert_int_equal(count, 6);
	assert_int_equal(readiness_of(ends.reader), POLLIN | POLLHUP);
	expect_read(ends.reader, "onetwo");
	expect_read(ends.reader, "");
	assert_fails(lseek(ends.reader, 0, SEEK_SET), ESPIPE);
}

static void a_writer_without_a_reader_gets_sigpipe(void **state)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGPIPE);
	sigprocmask(SIG_BLOCK, &set, NULL);
	struct ends ends = make_pipe(0);
	close(ends.reader);
	assert_int_equal(readiness_of(ends.writer), POLLOUT | POLLERR);
	assert_fails(write(ends.writer, "x", 1), EPIPE);
	assert_int_equal(sigtimedwait(&set, NULL, &(struct timespec){0}), SIGPIPE);
}

static void small_writes_are_whole_or_nothing(void **state)
{
	struct ends ends = make_pipe(O_NONBLOCK);
	assert_int_equal(write(ends.writer, block, sizeof(block)), CAPACITY);
	assert_int_equal(read(ends.reader, block, 100), 100);
	assert_int_equal(readiness_of(ends.writer), 0);
	assert_fails(write(ends.writer, block, 200), EAGAIN);
	assert_int_equal(read(ends.reader, block, PIPE_BUF - 100), PIPE_BUF - 100);
	assert_int_equal(readiness_of(ends.writer), POLLOUT);
	assert_int_equal(write(ends.writer, block, PIPE_BUF), PIPE_BUF);
}

static void a_large_write_waits_until_all_is_taken(void **state)
{
	struct ends ends = make_pipe(0);
	for (size_t i = 0; i < sizeof(block); i++)
		block[i] = (char)(i % 251);
	pid_t child = fork_child();
	if (!child)
		_exit(write(ends.writer, block, sizeof(block)) != sizeof(block));
	close(ends.writer);
	char piece[7001];
	size_t total = 0;
	for (ssize_t got; (got = read(ends.reader, piece, sizeof(piece))) > 0; total += got)
		assert_memory_equal(piece, block + total, got);
	assert_int_equal(total, sizeof(block));
	assert_int_equal(outcome_of(child), 0);
}

static void a_bad_buffer_loses_nothing(void **state)
{
	struct ends ends = make_pipe(0);
	void *volatile nowhere = (void *)8;
	write_text(ends.writer, "kept");
	assert_fails(read(ends.reader, nowhere, 4), EFAULT);
	expect_read(ends.reader, "kept");
}

static void the_capacity_can_change(void **state)
{
	struct ends ends = make_pipe(O_NONBLOCK);
	assert_int_equal(fcntl(ends.reader, F_GETPIPE_SZ), CAPACITY);
	assert_int_equal(fcntl(ends.reader, F_SETPIPE_SZ, 5000), 8192);
	assert_int_equal(write(ends.writer, block, sizeof(block)), 8192);
	assert_fails(fcntl(ends.reader, F_SETPIPE_SZ, 1), EBUSY);
}

static void packets_are_read_one_at_a_time(void **state)
{
	struct ends ends = make_pipe(O_DIRECT);
	write_text(ends.writer, "first");
	write_text(ends.writer, "second");
	write_text(ends.writer, "third");
	expect_read(ends.reader, "first");
	assert_int_equal(read(ends.reader, block, 2), 2);
	expect_read(ends.reader, "third");
}

static void a_pipe_opens_again_by_its_descriptor(void **state)
{
	struct ends ends = make_pipe(0);
	char path[32];
	snprintf(path, sizeof(path), "/dev/fd/%d", ends.reader);
	write_text(ends.writer, "left");
	close(ends.writer);
	expect_read(open(path, O_RDONLY), "left");
}

static void a_fifo_opens_when_its_other_end_does(void **state)
{
	assert_int_equal(mkfifo("fifo", 0600), 0);
	assert_fails(open("fifo", O_WRONLY | O_NONBLOCK), ENXIO);
	int early = open("fifo", O_RDONLY | O_NONBLOCK);
	assert_int_equal(readiness_of(early), 0);
	close(open("fifo", O_WRONLY));
	assert_int_equal(readiness_of(early), POLLHUP);
	close(early);

	pid_t child = fork_child();
	if (!child)
		_exit(write(open("fifo", O_WRONLY), "met", 3) != 3);
	await_sleep(child);
	expect_read(open("fifo", O_RDONLY), "met");
	assert_int_equal(outcome_of(child), 0);
}

static void splice_moves_and_tee_copies(void **state)
{
	struct ends first = make_pipe(0), second = make_pipe(0);
	int source = file_holding("0123456789"), target = file_holding("");
	off_t offset = 2;
	assert_int_equal(splice(source, &offset, first.writer, NULL, 5, 0), 5);
	assert_int_equal(offset, 7);
	assert_int_equal(lseek(source, 0, SEEK_CUR), 0);
	assert_int_equal(tee(first.reader, second.writer, 3, 0), 3);
	assert_int_equal(splice(first.reader, NULL, second.writer, NULL, 1, 0), 1);
	assert_int_equal(splice(first.reader, NULL, target, NULL, 100, 0), 4);
	expect_read(second.reader, "2342");
	assert_int_equal(lseek(target, 0, SEEK_SET), 0);
	expect_read(target, "3456");
	assert_fails(splice(first.reader, NULL, target, NULL, 1, SPLICE_F_NONBLOCK), EAGAIN);
}

static void splice_refuses_what_it_cannot_move(void **state)
{
	struct ends ends = make_pipe(0);
	int file = file_holding("text");
	off_t offset = 0;
	assert_fails(splice(file, NULL, file, NULL, 1, 0), EINVAL);
	assert_fails(splice(ends.reader, &offset, file, NULL, 1, 0), ESPIPE);
	assert_fails(splice(ends.writer, NULL, file, NULL, 1, 0), EBADF);
	assert_fails(splice(ends.reader, NULL, ends.writer, NULL, 1, 0), EINVAL);
	assert_fails(splice(eventfd(1, 0), NULL, ends.writer, NULL, 8, 0), EINVAL);
	assert_fails(tee(file, ends.writer, 1, 0), EINVAL);
}

static void a_refused_splice_leaves_the_bytes_in_the_pipe(void **state)
{
	struct ends ends = make_pipe(0);
	int pair[2];
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
	while (write(pair[0], block, sizeof(block)) > 0)
		continue;
	write_text(ends.writer, "kept");
	assert_fails(splice(ends.reader, NULL, pair[0], NULL, 4, 0), EAGAIN);
	expect_read(ends.reader, "kept");
}

static void vmsplice_goes_both_ways(void **state)
{
	struct ends ends = make_pipe(0);
	char got[8] = "";
	struct iovec pieces[] = {{"ab", 2}, {"cd", 2}};
	assert_int_equal(vmsplice(ends.writer, pieces, 2, 0), 4);
	assert_int_equal(vmsplice(ends.reader, &(struct iovec){got, sizeof(got)}, 1, 0), 4);
	assert_string_equal(got, "abcd");
	assert_fails(vmsplice(file_holding(""), pieces, 2, 0), EBADF);
}

static void sendfile_advances_the_offset_that_it_used(void **state)
{
	struct ends ends = make_pipe(0);
	int source = file_holding("0123456789"), pair[2];
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
	off_t offset = 6;
	assert_int_equal(sendfile(pair[0], source, &offset, 100), 4);
	assert_int_equal(offset, 10);
	assert_int_equal(sendfile(pair[0], source, NULL, 2), 2);
	expect_stream(pair[1], "678901");
	assert_int_equal(sendfile(ends.writer, source, NULL, 3), 3);
	expect_read(ends.reader, "234");
	assert_fails(sendfile(pair[0], ends.reader, &offset, 1), ESPIPE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reader_gets_the_rest_and_then_the_end),
		cmocka_unit_test(a_writer_without_a_reader_gets_sigpipe),
		cmocka_unit_test(small_writes_are_whole_or_nothing),
		cmocka_unit_test(a_large_write_waits_until_all_is_taken),
		cmocka_unit_test(a_bad_buffer_loses_nothing),
		cmocka_unit_test(the_capacity_can_change),
		cmocka_unit_test(packets_are_read_one_at_a_time),
		cmocka_unit_test(a_pipe_opens_again_by_its_descriptor),
		cmocka_unit_test(a_fifo_opens_when_its_other_end_does),
		cmocka_unit_test(splice_moves_and_tee_copies),
		cmocka_unit_test(splice_refuses_what_it_cannot_move),
		cmocka_unit_test(a_refused_splice_leaves_the_bytes_in_the_pipe),
		cmocka_unit_test(vmsplice_goes_both_ways),
		cmocka_unit_test(sendfile_advances_the_offset_that_it_used),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
