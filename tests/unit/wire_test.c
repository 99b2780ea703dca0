// Frames, and calls over channels.
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/wire/client.h"
#include "gofer/wire/server.h"
#include "gofer/wire/slate.h"
#include "gofer/wire/stream.h"
#include "platform/fiber.h"
#include "tests/unit/in_child.h"

#include <cmocka.h>

static struct wire_frame frame;
static int ends[2];
static enum wire_transport transport;

static int connect_ends(void **state)
{
	transport = WIRE_SOCKET;
	return wire_connect(ends);
}

static int connect_stream(void **state)
{
	transport = WIRE_STREAM;
	signal(SIGPIPE, SIG_IGN);
	return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
}

static int close_ends(void **state)
{
	host_close(&ends[0]);
	host_close(&ends[1]);
	return 0;
}

static void a_frame_may_arrive_in_pieces(void **state)
{
	struct {
		struct wire_header header;
		char body[4];
	} sent = {{4, -7}, "abc"};
	for (size_t i = 0; i < sizeof sent; i++)
		assert_int_equal(write(ends[0], (char *)&sent + i, 1), 1);
	assert_int_equal(wire_receive(ends[1], &frame, NULL), 0);
	assert_memory_equal(&frame, &sent, sizeof sent);
}

static void bad_frames_are_refused(void **state)
{
	struct wire_header too_long = {WIRE_MAX_BODY + 1, 1}, two[2] = {{0, 1}, {0, 1}}, cut_short = {4, 1};
	assert_int_equal(host_write_all(ends[0], &too_long, sizeof too_long), 0);
	assert_int_equal(wire_receive(ends[1], &frame, NULL), -EPROTO);
	assert_int_equal(host_write_all(ends[0], two, sizeof two), 0);
	assert_int_equal(wire_receive(ends[1], &frame, NULL), -EPROTO);
	assert_int_equal(host_write_all(ends[0], &cut_short, sizeof cut_short), 0);
	host_close(&ends[0]);
	assert_int_equal(wire_receive(ends[1], &frame, NULL), -EPIPE);
}

static void a_descriptor_arrives_only_if_it_is_wanted(void **state)
{
	int pipe_ends[2], received = -1;
	char byte;
	assert_int_equal(pipe2(pipe_ends, O_NONBLOCK), 0);
	for (int i = 0; i < 2; i++)
		assert_int_equal(wire_send(ends[0], 1, &(struct buffer){0}, pipe_ends[1]), 0);
	host_close(&pipe_ends[1]);
	assert_int_equal(wire_receive(ends[1], &frame, NULL), 0);
	assert_int_equal(wire_receive(ends[1], &frame, &received), 0);
	assert_int_equal(host_result(read(pipe_ends[0], &byte, 1)), -EAGAIN);
	host_close(&received);
	assert_int_equal(read(pipe_ends[0], &byte, 1), 0);
	host_close(&pipe_ends[0]);
}

enum {
	ECHO = WIRE_FIRST_OPERATION,
	WAIT,
	RELEASE,
	GIVE,
	END,
};

static sem_t released;
static struct wire_client *client;
static int waiting;

static int handle(void *context, struct wire_request *request)
{
	buffer_add(&request->reply, request->body.at, request->body.left);
	if (request->operation == GIVE)
		request->descriptor = open("/dev/null", O_RDONLY | O_CLOEXEC);
	if (request->operation == END)
		_exit(0);
	if (request->operation == ECHO || request->operation == GIVE)
		return 0;
	return request->operation == WAIT ? sem_wait(&released) : sem_post(&released);
}

static void *serve(void *unused)
{
	wire_serve(ends[1], transport, handle, NULL);
	return NULL;
}

static void start_both_sides(void)
{
	pthread_t server;
	ASSERT(sem_init(&released, 0, 0) == 0 && pthread_create(&server, NULL, serve, NULL) == 0);
	client = wire_client_create(ends[0], transport);
	ASSERT(client);
}

static int call_with(int32_t operation, size_t size)
{
	SCOPED_WIRE_CALL struct wire_call call = wire_call_of(operation);
	for (size_t i = 0; i < size; i++)
		buffer_add_u8(&call.request, (uint8_t)i);
	int result = wire_call(client, &call);
	ASSERT(result < 0 || (call.reply.left == size && (call.descriptor >= 0) == (operation == GIVE)));
	ASSERT(result < 0 || !size || memcmp(call.reply.at, call.request.data, size) == 0);
	return result;
}

static void wait_in_server(void *unused)
{
	waiting++;
	ASSERT(call_with(WAIT, 0) == 0);
	waiting--;
}

static void overtake(void)
{
	start_both_sides();
	for (int i = 0; i < 8; i++)
		ASSERT(fiber_start(wait_in_server, NULL));
	while (waiting < 8)
		fiber_sleep(deadline_after(MILLISECOND));
	for (int i = 0; i < 8; i++)
		ASSERT(call_with(RELEASE, 0) == 0);
	while (waiting)
		fiber_sleep(deadline_after(MILLISECOND));
}

static void slow_calls_delay_no_other(void **state)
{
	assert_int_equal(run_in_child(overtake), 0);
}

static void release_server(struct wire_meanwhile *unused)
{
	ASSERT(sem_post(&released) == 0);
}

static void work_while_waiting(void)
{
	start_both_sides();
	SCOPED_WIRE_CALL struct wire_call call = wire_call_of(WAIT);
	call.meanwhile = &(struct wire_meanwhile){release_server};
	ASSERT(wire_call(client, &call) == 0 && sem_trywait(&released) < 0);
}

static void a_caller_works_once_before_its_reply_comes(void **state)
{
	assert_int_equal(run_in_child(work_while_waiting), 0);
}

static void send_large(void)
{
	start_both_sides();
	ASSERT(call_with(ECHO, WIRE_MAX_BODY + 1) == -EMSGSIZE);
	ASSERT(call_with(ECHO, WIRE_MAX_BODY) == 0);
}

static void the_largest_body_travels_both_ways(void **state)
{
	assert_int_equal(run_in_child(send_large), 0);
}

static void call_nobody(void)
{
	client = wire_client_create(ends[0], transport);
	ASSERT(client && call_with(ECHO, 1) == -EIO && call_with(ECHO, 1) == -EIO);
}

static void calls_fail_once_the_server_is_gone(void **state)
{
	host_close(&ends[1]);
	assert_int_equal(run_in_child(call_nobody), 0);
}

static bool has_slate(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	ASSERT(maps);
	bool is_found = false;
	for (char line[512]; fgets(line, sizeof line, maps);)
		is_found |= strstr(line, "memfd:slate") != NULL;
	fclose(maps);
	return is_found;
}

static void call_often(void)
{
	client = wire_client_create(ends[0], transport);
	host_close(&ends[1]);
	ASSERT(client && !has_slate());
	wire_client_ask_for_slates(client);
	for (size_t i = 0; i < 300; i++)
		ASSERT(call_with(i % 3 ? ECHO : GIVE, i % 50 ? i : WIRE_MAX_BODY) == 0);
	ASSERT(has_slate() && call_with(END, 0) == -EIO);
}

static pid_t fork_server(void)
{
	pid_t server = fork();
	if (server == 0) {
		host_close(&ends[0]);
		wire_allow_slates();
		_exit(wire_serve(ends[1], WIRE_SOCKET, handle, NULL) < 0);
	}
	assert_true(server > 0);
	host_close(&ends[1]);
	return server;
}

static void await_server(pid_t server)
{
	int status;
	host_close(&ends[0]);
	assert_int_equal(waitpid(server, &status, 0), server);
	assert_int_equal(status, 0);
}

static void a_channel_on_a_slate_still_sees_its_server_end(void **state)
{
	pid_t server = fork_server();
	assert_int_equal(run_in_child(call_often), 0);
	await_server(server);
}

// Gives the reply's descriptor, or its errno.
static int ask_for(int fd, int32_t operation, int slate)
{
	int descriptor;
	char any_cpu[] = {-1, -1, -1, -1, (char)slate};
	struct buffer body = {.data = any_cpu, .length = operation == WIRE_NEW_CHANNEL ? sizeof any_cpu : 0};
	assert_int_equal(wire_send(fd, operation, &body, -1), 0);
	assert_int_equal(wire_receive(fd, &frame, &descriptor), 0);
	return frame.header.code < 0 ? frame.header.code : descriptor;
}

static void a_hostile_client_ends_only_its_own_channel(void **state)
{
	pid_t server = fork_server();
	assert_int_equal(ask_for(ends[0], WIRE_NEW_CHANNEL, 1), -EPROTO);
	SCOPED_FD int plain = ask_for(ends[0], WIRE_NEW_CHANNEL, 0);
	assert_int_equal(ask_for(plain, WIRE_NEW_SLATES, 0), -EOPNOTSUPP);

	SCOPED_FD int memory = ask_for(ends[0], WIRE_NEW_SLATES, 0);
	assert_int_equal(ask_for(ends[0], WIRE_NEW_SLATES, 0), -EOPNOTSUPP);
	assert_int_equal(ask_for(ends[0], WIRE_NEW_CHANNEL, SLATE_COUNT + 1), -EPROTO);
	assert_int_equal(host_result(ftruncate(memory, 0)), -EPERM);
	assert_int_equal(host_result(ftruncate(memory, GIB)), -EPERM);
	struct slate *slates = slates_map(memory);
	assert_non_null(slates);
	// A slate's last page has room for this byte.
	struct buffer too_long = {.data = (char *)&frame, .length = WIRE_MAX_BODY + 1};
	slate_send(slate_at(slates, 0), SLATE_SERVER, ECHO, &too_long, 0);
	slate_hang_up(slate_at(slates, 1));
	for (int slate = 1; slate <= 3; slate++) {
		SCOPED_FD int channel = ask_for(ends[0], WIRE_NEW_CHANNEL, slate);
		// The third is never taken up.
		assert_int_equal(slate < 3 ? wire_send(channel, 0, &(struct buffer){0}, -1)
					   : shutdown(channel, SHUT_WR),
				 0);
		assert_int_equal(wire_receive(channel, &frame, NULL), -EPIPE);
	}

	SCOPED_FD int given = ask_for(plain, GIVE, 0);
	assert_true(given >= 0);
	await_server(server);
}

static atomic_int calls_in_server, most_calls_in_server;

static int linger(void *context, struct wire_request *request)
{
	int count = ++calls_in_server;
	for (int most = most_calls_in_server; most < count;)
		atomic_compare_exchange_weak(&most_calls_in_server, &most, count);
	while (most_calls_in_server < WIRE_MAX_STREAM_CALLS)
		usleep(1000);
	usleep(1000);
	calls_in_server--;
	return 0;
}

static void a_stream_is_served_by_a_bounded_number_of_threads(void **state)
{
	for (uint64_t tag = 0; tag < 3 * (uint64_t)WIRE_MAX_STREAM_CALLS; tag++)
		assert_int_equal(wire_stream_send(ends[0], tag, ECHO, &(struct buffer){0}), 0);
	struct stream_header too_long = {{WIRE_MAX_BODY + 1, ECHO}, 0};
	assert_int_equal(host_write_all(ends[0], &too_long, sizeof too_long), 0);
	assert_int_equal(wire_serve(ends[1], WIRE_STREAM, linger, NULL), -EPROTO);
	assert_int_equal(most_calls_in_server, WIRE_MAX_STREAM_CALLS);
}

#define ON_STREAM(test) cmocka_unit_test_setup_teardown(test, connect_stream, close_ends)
#define CONNECTED(test) cmocka_unit_test_setup_teardown(test, connect_ends, close_ends)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CONNECTED(a_frame_may_arrive_in_pieces),
		CONNECTED(bad_frames_are_refused),
		CONNECTED(a_descriptor_arrives_only_if_it_is_wanted),
		CONNECTED(slow_calls_delay_no_other),
		CONNECTED(the_largest_body_travels_both_ways),
		CONNECTED(calls_fail_once_the_server_is_gone),
		CONNECTED(a_channel_on_a_slate_still_sees_its_server_end),
		CONNECTED(a_hostile_client_ends_only_its_own_channel),
		ON_STREAM(slow_calls_delay_no_other),
		ON_STREAM(a_caller_works_once_before_its_reply_comes),
		ON_STREAM(the_largest_body_travels_both_ways),
		ON_STREAM(calls_fail_once_the_server_is_gone),
		ON_STREAM(a_stream_is_served_by_a_bounded_number_of_threads),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
