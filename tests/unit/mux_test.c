// The mux, with both of its sides in this process.
#include <errno.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/passing.h"
#include "platform/vm/mux_frame.h"

#include <cmocka.h>

static struct mux host, guest;
static int received;
static char bytes[MUX_MAX_BODY];

struct joined {
	int on_host, in_guest;
};

static int keep_descriptor(struct mux *mux, struct cursor message, int *descriptor)
{
	received = take_fd(descriptor);
	return 0;
}

static int start(void **state)
{
	int ends[2];
	socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends);
	host = (struct mux){.line = ends[0], .hear = keep_descriptor};
	guest = (struct mux){.line = ends[1], .is_guest = true, .hear = keep_descriptor};
	return mux_start(&host) || mux_start(&guest);
}

static int stop(void **state)
{
	mux_stop(&host);
	mux_stop(&guest);
	return close(host.line) || close(guest.line) || mem_in_use() != 0;
}

static void settle(void)
{
	for (int more = 1; more;) {
		int turns[] = {mux_turn(&host), mux_turn(&guest)};
		assert_true(turns[0] >= 0 && turns[1] >= 0);
		struct pollfd events[] = {{host.events, POLLIN, 0}, {guest.events, POLLIN, 0}};
		more = turns[0] || turns[1] || poll(events, 2, 0);
	}
}

static struct joined join(int type, struct mux_socket socket)
{
	int ends[2];
	assert_int_equal(socketpair(AF_UNIX, type, 0, ends), 0);
	socket.fd = ends[1];
	mux_say(&host, (struct cursor){0}, (struct cursor){0}, socket);
	settle();
	return (struct joined){ends[0], take_fd(&received)};
}

static long take(int fd, size_t size)
{
	return host_result(recv(fd, bytes, size, MSG_DONTWAIT));
}

static void packets_keep_their_bounds(void **state)
{
	struct joined pair = join(SOCK_SEQPACKET, MUX_NO_SOCKET);
	static const size_t sizes[] = {1, MUX_MAX_BODY, 7};
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		assert_int_equal(write(pair.in_guest, bytes, sizes[i]), sizes[i]);
	settle();
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		assert_int_equal(take(pair.on_host, sizeof bytes), sizes[i]);
}

static void a_half_close_and_then_a_close_follow_the_data(void **state)
{
	struct joined pair = join(SOCK_STREAM, MUX_NO_SOCKET);
	assert_int_equal(write(pair.in_guest, "ask", 3), 3);
	shutdown(pair.in_guest, SHUT_WR);
	settle();
	assert_int_equal(take(pair.on_host, 9), 3);
	assert_int_equal(take(pair.on_host, 9), 0);
	assert_int_equal(write(pair.on_host, "answer", 6), 6);
	settle();
	assert_int_equal(take(pair.in_guest, 9), 6);
	assert_false(mux_is_drained(&host));
	close(pair.in_guest);
	settle();
	assert_int_equal(host_result(send(pair.on_host, "x", 1, MSG_NOSIGNAL)), -EPIPE);
	assert_true(mux_is_drained(&host) && mux_is_drained(&guest));
}

static void hanging_up_passes_on_what_was_written_and_waits_for_no_holder(void **state)
{
	struct joined stream = join(SOCK_STREAM, MUX_NO_SOCKET),
		      packets = join(SOCK_SEQPACKET, MUX_NO_SOCKET);
	assert_int_equal(write(stream.in_guest, "last", 4), 4);
	assert_int_equal(write(packets.in_guest, "words", 5), 5);
	mux_hang_up(&guest);
	settle();
	assert_true(mux_is_drained(&host) && mux_is_drained(&guest));
	assert_int_equal(take(stream.on_host, 9), 4);
	assert_int_equal(take(stream.on_host, 9), 0);
	assert_int_equal(take(packets.on_host, 9), 5);
	assert_int_equal(take(packets.on_host, 9), 0);
}

static void an_unread_stream_is_bounded_loses_nothing_and_holds_up_no_other(void **state)
{
	struct joined slow = join(SOCK_STREAM, MUX_NO_SOCKET), other = join(SOCK_STREAM, MUX_NO_SOCKET);
	size_t total = 0;
	for (long sent; (sent = send(slow.in_guest, bytes, sizeof bytes, MSG_DONTWAIT)) > 0; settle()) {
		total += (size_t)sent;
		assert_true(total < 4 * MIB);
	}
	assert_true(total > MUX_WINDOW);
	assert_int_equal(write(other.in_guest, "x", 1), 1);
	close(slow.in_guest);
	settle();
	assert_int_equal(take(other.on_host, 9), 1);
	long got;
	for (; (got = take(slow.on_host, sizeof bytes)) > 0; settle())
		total -= (size_t)got;
	assert_int_equal(got, 0);
	assert_int_equal(total, 0);
}

static void nothing_follows_what_a_socket_has_refused(void **state)
{
	int ends[2];
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	assert_int_equal(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){4 * KIB}, sizeof(int)), 0);
	mux_say(&host, (struct cursor){0}, (struct cursor){0}, (struct mux_socket){.fd = ends[1]});
	settle();
	static const size_t sizes[] = {1, MUX_MAX_BODY, 7};
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		assert_int_equal(write(received, bytes, sizes[i]), sizes[i]);
	settle();
	assert_int_equal(take(ends[0], sizeof bytes), 1);
	assert_int_equal(take(ends[0], sizeof bytes), 0);
}

static void send_with(int fd, const char *text, int descriptor)
{
	struct iovec part = {(char *)text, strlen(text)};
	struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
	union descriptor_message control;
	attach_descriptor(&message, &control, descriptor);
	assert_int_equal(sendmsg(fd, &message, 0), part.iov_len);
}

static struct mux_socket adopt_second(const void *note, int descriptor)
{
	assert_memory_equal(note, "2nd", 3);
	return (struct mux_socket){.fd = descriptor};
}

static void a_socket_travels_with_its_own_note_and_only_to_the_guest(void **state)
{
	struct joined pair = join(SOCK_STREAM, (struct mux_socket){.note_size = 3, .adopt = adopt_second});
	int passed[2], got = -1;
	socketpair(AF_UNIX, SOCK_STREAM, 0, passed);
	assert_int_equal(write(pair.on_host, "1st", 3), 3);
	send_with(pair.on_host, "2nd", passed[1]);
	send_with(pair.in_guest, "up", passed[1]);
	settle();
	assert_int_equal(read_with_descriptor(pair.on_host, bytes, 3, 0, &got), 2);
	assert_int_equal(read_with_descriptor(pair.in_guest, bytes, 3, 0, &got), 3);
	assert_int_equal(got, -1);
	assert_int_equal(read_with_descriptor(pair.in_guest, bytes, 3, 0, &got), 3);
	assert_int_equal(write(got, "through", 7), 7);
	settle();
	assert_int_equal(take(passed[0], 9), 7);
}

// Gives what the host makes of a guest that sends this frame again and again, and reads nothing.
static int answer_to(struct mux_header header)
{
	join(SOCK_STREAM, MUX_NO_SOCKET);
	int result = 0;
	for (int i = 0; result >= 0 && i < 100; i++) {
		size_t size = min_size(header.length, 32 * KIB);
		assert_int_equal(write(guest.line, &header, sizeof header), sizeof header);
		assert_int_equal(write(guest.line, bytes, size), size);
		result = mux_turn(&host);
	}
	return result;
}

static void a_guest_that_breaks_the_rules_ends_it(void **state)
{
	static const struct mux_header broken[] = {
		{MUX_MAX_BODY + 1, 1, .kind = MUX_DATA},
		{32 * KIB, 1, .kind = MUX_DATA},
		{0, 1, .kind = MUX_DATA},
		{1, 1, MUX_DATA, SOCK_STREAM, 2},
		{1, 0, MUX_MESSAGE, SOCK_STREAM, 2},
		{0, 1, MUX_CREDIT, .value = 1},
		{1, 1, .kind = MUX_END},
		{0, 1, .kind = MUX_CLOSE + 1},
	};
	for (size_t i = 0; i < ARRAY_SIZE(broken); i++) {
		assert_int_equal(answer_to(broken[i]), -EPROTO);
		assert_int_equal(stop(state) || start(state), 0);
	}
	assert_int_equal(answer_to((struct mux_header){1, 9, .kind = MUX_DATA}), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(packets_keep_their_bounds, start, stop),
		cmocka_unit_test_setup_teardown(a_half_close_and_then_a_close_follow_the_data, start, stop),
		cmocka_unit_test_setup_teardown(
			an_unread_stream_is_bounded_loses_nothing_and_holds_up_no_other, start, stop),
		cmocka_unit_test_setup_teardown(hanging_up_passes_on_what_was_written_and_waits_for_no_holder,
						start, stop),
		cmocka_unit_test_setup_teardown(nothing_follows_what_a_socket_has_refused, start, stop),
		cmocka_unit_test_setup_teardown(a_socket_travels_with_its_own_note_and_only_to_the_guest,
						start, stop),
		cmocka_unit_test_setup_teardown(a_guest_that_breaks_the_rules_ends_it, start, stop),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
