// Native asynchronous I/O.
#include <linux/aio_abi.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "tests/guest/file_fixture.h"

static aio_context_t new_context(void)
{
	aio_context_t context = 0;
	assert_succeeds(syscall(SYS_io_setup, 4, &context));
	return context;
}

static long submit(aio_context_t context, struct iocb *request)
{
	return syscall(SYS_io_submit, context, 1L, &request);
}

static struct iocb request_for(int operation, int fd, const void *data, size_t size, off_t offset)
{
	return (struct iocb){
		.aio_data = 42,
		.aio_lio_opcode = operation,
		.aio_fildes = fd,
		.aio_buf = (uintptr_t)data,
		.aio_nbytes = size,
		.aio_offset = offset,
	};
}

static long result_of(aio_context_t context, struct iocb request)
{
	struct io_event events[2];
	assert_int_equal(submit(context, &request), 1);
	assert_int_equal(syscall(SYS_io_getevents, context, 1L, 2L, events, NULL), 1);
	assert_int_equal(events[0].data, 42);
	assert_int_equal(events[0].obj, (uintptr_t)&request);
	return events[0].res;
}

static void writes_syncs_and_reads_at_offsets(void **state)
{
	aio_context_t context = new_context();
	int fd = open_with_text("file", "abcdef");
	char head[3] = {0}, tail[8] = {0};
	struct iovec parts[] = {{head, 2}, {tail, 7}};
	assert_int_equal(result_of(context, request_for(IOCB_CMD_PWRITE, fd, "XY", 2, 2)), 2);
	assert_int_equal(result_of(context, request_for(IOCB_CMD_FDSYNC, fd, NULL, 0, 0)), 0);
	assert_int_equal(result_of(context, request_for(IOCB_CMD_PREADV, fd, parts, 2, 1)), 5);
	assert_string_equal(head, "bX");
	assert_string_equal(tail, "Yef");
	assert_int_equal(lseek(fd, 0, SEEK_CUR), 0);
}

static void an_eventfd_counts_results(void **state)
{
	aio_context_t context = new_context();
	struct iocb request = request_for(IOCB_CMD_PWRITE, open_with_text("file", ""), "x", 1, 0);
	request.aio_flags = IOCB_FLAG_RESFD;
	request.aio_resfd = request.aio_fildes;
	assert_fails(submit(context, &request), EINVAL);
	request.aio_resfd = eventfd(0, 0);
	assert_int_equal(result_of(context, request), 1);
	eventfd_t count;
	assert_succeeds(eventfd_read((int)request.aio_resfd, &count));
	assert_int_equal(count, 1);
}

struct reader {
	aio_context_t context;
	char bytes[6], seen[6];
};

static void *await_bytes(void *argument)
{
	struct reader *reader = argument;
	struct io_event event;
	if (syscall(SYS_io_getevents, reader->context, 1L, 1L, &event, NULL) == 1)
		memcpy(reader->seen, reader->bytes, sizeof(reader->seen));
	return NULL;
}

static void another_thread_sees_the_bytes_with_the_result(void **state)
{
	struct reader reader = {.context = new_context()};
	pthread_t thread;
	assert_int_equal(pthread_create(&thread, NULL, await_bytes, &reader), 0);
	struct iocb request =
		request_for(IOCB_CMD_PREAD, open_with_text("file", "hello"), reader.bytes, 5, 0);
	assert_int_equal(submit(reader.context, &request), 1);
	pthread_join(thread, NULL);
	assert_string_equal(reader.seen, "hello");
}

static void results_that_nobody_collects_fill_the_context(void **state)
{
	aio_context_t context = new_context();
	char byte;
	struct iocb request = request_for(IOCB_CMD_PREAD, open_with_text("file", "x"), &byte, 1, 0);
	for (int count = 0; submit(context, &request) == 1; count++)
		assert_true(count < 100000);
	assert_int_equal(errno, EAGAIN);
}

static void a_context_is_not_inherited_and_ends_once(void **state)
{
	aio_context_t context = new_context();
	struct io_event event;
	assert_int_equal(syscall(SYS_io_getevents, context, 1L, 1L, &event, &(struct timespec){0, 1000}), 0);
	pid_t child = fork_child();
	if (child == 0)
		_exit(syscall(SYS_io_destroy, context) < 0 ? errno : 0);
	assert_int_equal(outcome_of(child), EINVAL);
	assert_succeeds(syscall(SYS_io_destroy, context));
	assert_fails(syscall(SYS_io_destroy, context), EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		file_test(writes_syncs_and_reads_at_offsets),
		file_test(an_eventfd_counts_results),
		file_test(another_thread_sees_the_bytes_with_the_result),
		file_test(results_that_nobody_collects_fill_the_context),
		file_test(a_context_is_not_inherited_and_ends_once),
	};
	return run_file_tests(tests);
}
