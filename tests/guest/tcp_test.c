// TCP on the loopback.
#include <netinet/tcp.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "tests/guest/sockets.h"

static char block[1 << 16];

static void a_fresh_socket_is_not_connected(void **state)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	assert_int_equal(events_now(fd), POLLOUT | POLLHUP);
	assert_fails(recv(fd, block, 1, 0), ENOTCONN);
	assert_fails(send(fd, "x", 1, MSG_NOSIGNAL), EPIPE);
	assert_fails(accept(fd, NULL, NULL), EINVAL);
	assert_fails(shutdown(fd, SHUT_WR), ENOTCONN);
}

static void a_nonblocking_connect_reports_its_success_once(void **state)
{
	int listener = bound_socket("::1", SOCK_STREAM),
	    fd = socket(AF_INET6, SOCK_STREAM | SOCK_NONBLOCK, 0);
	assert_int_equal(listen(listener, 1), 0);
	assert_fails(connect_to_socket(fd, listener), EINPROGRESS);
	assert_int_equal(events_after(fd, POLLOUT), POLLOUT);
	assert_int_equal(get_option(fd, SOL_SOCKET, SO_ERROR), 0);
	assert_int_equal(connect_to_socket(fd, listener), 0);
	assert_fails(connect_to_socket(fd, listener), EISCONN);
}

static void a_port_without_a_listener_refuses(void **state)
{
	int deaf = bound_socket("127.0.0.1", SOCK_STREAM);
	int blocking = socket(AF_INET, SOCK_STREAM, 0), fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
	assert_fails(connect_to_socket(blocking, deaf), ECONNREFUSED);
	assert_fails(connect_to_socket(fd, deaf), EINPROGRESS);
	assert_int_equal(events_after(fd, POLLOUT), POLLIN | POLLOUT | POLLERR | POLLHUP | POLLRDHUP);
	assert_int_equal(get_option(fd, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
	assert_int_equal(get_option(fd, SOL_SOCKET, SO_ERROR), 0);

	assert_int_equal(listen(deaf, 1), 0);
	assert_int_equal(connect_to_socket(blocking, deaf), 0);
}

static void a_full_backlog_makes_a_client_wait(void **state)
{
	int listener = bound_socket("127.0.0.1", SOCK_STREAM);
	assert_int_equal(listen(listener, 0), 0);
	int first = socket(AF_INET, SOCK_STREAM, 0), second = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
	assert_int_equal(connect_to_socket(first, listener), 0);
	events_after(listener, POLLIN);
	assert_fails(connect_to_socket(second, listener), EINPROGRESS);
	assert_int_equal(events_now(second), 0);
	assert_fails(connect_to_socket(second, listener), EALREADY);
	assert_true(accept(listener, NULL, NULL) >= 0);
	assert_int_equal(events_after(second, POLLOUT), POLLOUT);
}

static void closing_a_listener_resets_what_it_has_not_accepted(void **state)
{
	int listener = bound_socket("127.0.0.1", SOCK_STREAM), fd = socket(AF_INET, SOCK_STREAM, 0);
	assert_int_equal(listen(listener, 1), 0);
	assert_int_equal(connect_to_socket(fd, listener), 0);
	events_after(listener, POLLIN);
	close(listener);
	assert_fails(recv(fd, block, 1, 0), ECONNRESET);
}

static void each_direction_ends_by_itself(void **state)
{
	int client, server;
	connected_pair(&client, &server);
	send_text(client, "question", 0);
	assert_int_equal(shutdown(client, SHUT_WR), 0);
	assert_int_equal(events_after(server, POLLRDHUP), POLLIN | POLLOUT | POLLRDHUP);
	expect_text(server, "question", 0);
	expect_text(server, "", 0);
	send_text(server, "answer", 0);
	close(server);
	assert_int_equal(events_after(client, POLLRDHUP), POLLIN | POLLOUT | POLLRDHUP | POLLHUP);
	expect_text(client, "answer", 0);
	expect_text(client, "", 0);
	assert_fails(shutdown(client, SHUT_RDWR), ENOTCONN);
}

static void only_the_second_write_to_a_closed_peer_fails(void **state)
{
	int client, server;
	connected_pair(&client, &server);
	close(server);
	expect_text(client, "", 0);
	send_text(client, "lost", 0);
	assert_true(events_after(client, POLLERR) & POLLHUP);
	assert_fails(send(client, "x", 1, MSG_NOSIGNAL), EPIPE);
	expect_text(client, "", 0);
}

static void unread_data_or_a_zero_linger_resets(void **state)
{
	for (int lingers = 0; lingers < 2; lingers++) {
		int client, server;
		connected_pair(&client, &server);
		if (lingers) {
			struct linger none = {1, 0};
			assert_int_equal(setsockopt(server, SOL_SOCKET, SO_LINGER, &none, sizeof(none)), 0);
		} else {
			send_text(client, "unread", 0);
			events_after(server, POLLIN);
		}
		send_text(server, "last words", 0);
		close(server);
		events_after(client, POLLERR);
		expect_text(client, "last words", 0);
		assert_fails(recv(client, block, 1, 0), ECONNRESET);
		expect_text(client, "", 0);
	}
}

static int bind_like(int other, const char *address, int option)
{
	struct name name = name_from_text(address, name_of_socket(other).ipv4.sin_port);
	int fd = socket(name.any.sa_family, SOCK_STREAM, 0);
	set_option(fd, SOL_SOCKET, option, 1);
	int result = bind(fd, &name.any, name.length) ? errno : 0;
	close(fd);
	return result;
}

static void ports_are_shared_only_by_agreement(void **state)
{
	int first = bound_socket("127.0.0.1", SOCK_STREAM);
	assert_int_equal(bind_like(first, "127.0.0.1", SO_REUSEADDR), EADDRINUSE);
	assert_int_equal(bind_like(first, "::ffff:127.0.0.1", SO_KEEPALIVE), EADDRINUSE);
	assert_int_equal(bind_like(first, "::", SO_KEEPALIVE), EADDRINUSE);
	assert_int_equal(bind_like(first, "127.0.0.2", SO_KEEPALIVE), 0);
	set_option(first, SOL_SOCKET, SO_REUSEADDR, 1);
	assert_int_equal(bind_like(first, "127.0.0.1", SO_REUSEADDR), 0);
	set_option(first, SOL_SOCKET, SO_REUSEPORT, 1);
	assert_int_equal(listen(first, 1), 0);
	assert_int_equal(bind_like(first, "127.0.0.1", SO_REUSEADDR), EADDRINUSE);
	assert_int_equal(bind_like(first, "127.0.0.1", SO_REUSEPORT), 0);
}

static void an_ipv6_listener_sees_ipv4_clients_as_mapped(void **state)
{
	int listener = bound_socket("::ffff:127.0.0.1", SOCK_STREAM), fd = socket(AF_INET, SOCK_STREAM, 0);
	assert_int_equal(listen(listener, 1), 0);
	struct name to = name_from_text("127.0.0.1", name_of_socket(listener).ipv6.sin6_port);
	assert_int_equal(connect(fd, &to.any, to.length), 0);
	struct name from = {.storage = {0}, .length = sizeof(from.storage)};
	assert_true(accept(listener, &from.any, &from.length) >= 0);
	struct name expected = name_from_text("::ffff:127.0.0.1", name_of_socket(fd).ipv4.sin_port);
	assert_int_equal(from.length, expected.length);
	assert_memory_equal(&from.ipv6, &expected.ipv6, sizeof(from.ipv6));
}

static void peek_keeps_and_trunc_skips(void **state)
{
	int client, server, unread;
	connected_pair(&client, &server);
	send_text(client, "abcdef", 0);
	expect_text(server, "abcdef", MSG_PEEK);
	assert_int_equal(recv(server, block, 2, MSG_TRUNC), 2);
	assert_int_equal(ioctl(server, FIONREAD, &unread), 0);
	assert_int_equal(unread, 4);
	expect_text(server, "cdef", 0);
}

static void a_read_stops_at_urgent_data(void **state)
{
	int client, server;
	connected_pair(&client, &server);
	assert_fails(recv(server, block, 1, MSG_OOB), EINVAL);
	send_text(client, "ab!", MSG_OOB);
	send_text(client, "cd", 0);
	assert_true(events_after(server, POLLPRI) & POLLIN);
	assert_int_equal(sockatmark(server), 0);
	expect_text(server, "ab", 0);
	assert_int_equal(sockatmark(server), 1);
	expect_text(server, "!", MSG_OOB);
	assert_fails(recv(server, block, 1, MSG_OOB), EINVAL);
	expect_text(server, "cd", 0);
}

static void corked_bytes_go_out_in_the_end(void **state)
{
	int client, server;
	connected_pair(&client, &server);
	set_option(client, SOL_TCP, TCP_CORK, 1);
	send_text(client, "by the timer", 0);
	expect_text(server, "by the timer", 0);
	send_text(client, "by the close", 0);
	close(client);
	expect_text(server, "by the close", 0);
}

static void a_receive_timeout_gives_eagain_or_what_has_come(void **state)
{
	int client, server;
	connected_pair(&client, &server);
	struct timeval brief = {0, 20000};
	assert_int_equal(setsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof(brief)), 0);
	assert_fails(read(server, block, 1), EAGAIN);
	send_text(client, "part", 0);
	events_after(server, POLLIN);
	expect_text(server, "part", MSG_WAITALL);
}

static void a_writer_that_ran_out_of_room_gets_an_edge(void **state)
{
	int client, server, poller = epoll_create1(0);
	connected_pair(&client, &server);
	struct epoll_event event = {.events = EPOLLOUT | EPOLLET};
	assert_int_equal(epoll_ctl(poller, EPOLL_CTL_ADD, client, &event), 0);
	assert_int_equal(epoll_wait(poller, &event, 1, -1), 1);
	long queued = 0;
	for (long sent; (sent = send(client, block, sizeof(block), MSG_DONTWAIT)) > 0;)
		queued += sent;
	assert_int_equal(errno, EAGAIN);
	while (queued)
		queued -= recv(server, block, sizeof(block), 0);
	assert_int_equal(epoll_wait(poller, &event, 1, -1), 1);
}

static void one_write_larger_than_the_buffers_arrives_in_order(void **state)
{
	static uint32_t sent[2 << 20], got[2 << 20];
	for (uint32_t i = 0; i < sizeof(sent) / sizeof(*sent); i++)
		sent[i] = i;
	int client, server;
	connected_pair(&client, &server);
	pid_t child = fork_child();
	if (child == 0)
		_exit(write(client, sent, sizeof(sent)) != sizeof(sent));
	assert_int_equal(recv(server, got, sizeof(got), MSG_WAITALL), sizeof(got));
	assert_int_equal(memcmp(sent, got, sizeof(got)), 0);
	assert_int_equal(outcome_of(child), 0);
}

static void options_are_checked_and_inherited(void **state)
{
	int listener = bound_socket("127.0.0.1", SOCK_STREAM), fd = socket(AF_INET, SOCK_STREAM, 0), zero = 0;
	set_option(listener, SOL_SOCKET, SO_RCVBUF, 8192);
	set_option(listener, SOL_TCP, TCP_NODELAY, 7);
	assert_fails(setsockopt(listener, SOL_TCP, TCP_KEEPIDLE, &zero, sizeof(zero)), EINVAL);
	assert_fails(setsockopt(listener, SOL_IPV6, IPV6_V6ONLY, &zero, sizeof(zero)), ENOPROTOOPT);
	assert_int_equal(listen(listener, 1), 0);
	assert_int_equal(connect_to_socket(fd, listener), 0);
	int server = accept(listener, NULL, NULL);
	assert_int_equal(get_option(server, SOL_SOCKET, SO_RCVBUF), 16384);
	assert_int_equal(get_option(server, SOL_TCP, TCP_NODELAY), 1);
	assert_int_equal(get_option(server, SOL_SOCKET, SO_PROTOCOL), IPPROTO_TCP);
	assert_int_equal(get_option(server, SOL_SOCKET, SO_ACCEPTCONN), 0);
	assert_int_equal(get_option(listener, SOL_SOCKET, SO_ACCEPTCONN), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_fresh_socket_is_not_connected),
		cmocka_unit_test(a_nonblocking_connect_reports_its_success_once),
		cmocka_unit_test(a_port_without_a_listener_refuses),
		cmocka_unit_test(a_full_backlog_makes_a_client_wait),
		cmocka_unit_test(closing_a_listener_resets_what_it_has_not_accepted),
		cmocka_unit_test(each_direction_ends_by_itself),
		cmocka_unit_test(only_the_second_write_to_a_closed_peer_fails),
		cmocka_unit_test(unread_data_or_a_zero_linger_resets),
		cmocka_unit_test(ports_are_shared_only_by_agreement),
		cmocka_unit_test(an_ipv6_listener_sees_ipv4_clients_as_mapped),
		cmocka_unit_test(peek_keeps_and_trunc_skips),
		cmocka_unit_test(a_read_stops_at_urgent_data),
		cmocka_unit_test(corked_bytes_go_out_in_the_end),
		cmocka_unit_test(a_receive_timeout_gives_eagain_or_what_has_come),
		cmocka_unit_test(a_writer_that_ran_out_of_room_gets_an_edge),
		cmocka_unit_test(one_write_larger_than_the_buffers_arrives_in_order),
		cmocka_unit_test(options_are_checked_and_inherited),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
