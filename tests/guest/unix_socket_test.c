// Unix sockets: names, messages, descriptors and credentials.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "tests/guest/sockets.h"

static char block[4096];

static int use_path(int (*call)(int, __CONST_SOCKADDR_ARG, socklen_t), int fd, const char *path)
{
	struct sockaddr_un name = {.sun_family = AF_UNIX};
	snprintf(name.sun_path, sizeof(name.sun_path), "%s", path);
	return call(fd, (struct sockaddr *)&name, sizeof(name));
}

static int autobound_socket(int type)
{
	int fd = socket(AF_UNIX, type, 0);
	struct sockaddr unnamed = {.sa_family = AF_UNIX};
	assert_int_equal(bind(fd, &unnamed, sizeof(unnamed.sa_family)), 0);
	return fd;
}

static void make_pair(int type, int ends[2])
{
	assert_int_equal(socketpair(AF_UNIX, type, 0, ends), 0);
}

static long send_item(int fd, const char *text, int type, const void *item, size_t size)
{
	struct cmsghdr control[4] = {
		{.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = type}};
	memcpy(control + 1, item, size);
	struct iovec data = {(void *)text, strlen(text)};
	struct msghdr message = {.msg_iov = &data,
				 .msg_iovlen = 1,
				 .msg_control = control,
				 .msg_controllen = CMSG_SPACE(size)};
	return sendmsg(fd, &message, 0);
}

static void send_descriptor(int fd, const char *text, int passed)
{
	assert_int_equal(send_item(fd, text, SCM_RIGHTS, &passed, sizeof(passed)), strlen(text));
}

// Expects the text and one item, and gives the message's flags.
static int receive_item(int fd, const char *text, int flags, void *item, size_t size)
{
	struct cmsghdr control[4];
	struct iovec data = {block, sizeof(block)};
	struct msghdr message = {
		.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = CMSG_LEN(size)};
	assert_int_equal(recvmsg(fd, &message, flags), strlen(text));
	assert_memory_equal(block, text, strlen(text));
	assert_int_equal(message.msg_controllen, CMSG_LEN(size));
	memcpy(item, control + 1, size);
	return message.msg_flags;
}

static void a_path_leads_to_its_socket_even_when_renamed(void **state)
{
	int listener = socket(AF_UNIX, SOCK_STREAM, 0), fd = socket(AF_UNIX, SOCK_STREAM, 0);
	assert_fails(use_path(connect, fd, "first"), ENOENT);
	assert_int_equal(use_path(bind, listener, "first"), 0);
	assert_fails(use_path(bind, fd, "first"), EADDRINUSE);
	assert_fails(use_path(connect, fd, "first"), ECONNREFUSED);
	assert_fails(use_path(connect, socket(AF_UNIX, SOCK_DGRAM, 0), "first"), EPROTOTYPE);
	struct stat status;
	assert_int_equal(stat("first", &status), 0);
	assert_true(S_ISSOCK(status.st_mode));

	assert_int_equal(listen(listener, 1), 0);
	assert_int_equal(rename("first", "second"), 0);
	assert_int_equal(use_path(connect, fd, "second"), 0);
	struct sockaddr_un peer;
	socklen_t length = sizeof(peer);
	assert_int_equal(getpeername(fd, (struct sockaddr *)&peer, &length), 0);
	assert_int_equal(length, sizeof(peer.sun_family) + sizeof("first"));
	assert_string_equal(peer.sun_path, "first");

	close(listener);
	assert_fails(recv(fd, block, 1, 0), ECONNRESET);
	assert_fails(use_path(connect, socket(AF_UNIX, SOCK_STREAM, 0), "second"), ECONNREFUSED);
	assert_int_equal(unlink("second"), 0);
}

static void a_full_backlog_gives_eagain(void **state)
{
	int listener = autobound_socket(SOCK_SEQPACKET);
	assert_int_equal(name_of_socket(listener).length, sizeof(sa_family_t) + 6);
	assert_int_equal(listen(listener, 0), 0);
	int first = socket(AF_UNIX, SOCK_SEQPACKET, 0),
	    second = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
	assert_int_equal(connect_to_socket(first, listener), 0);
	assert_fails(connect_to_socket(second, listener), EAGAIN);
	send_text(first, "early", 0);
	expect_text(accept(listener, NULL, NULL), "early", 0);
	assert_int_equal(connect_to_socket(second, listener), 0);
}

static void packets_keep_their_bounds_to_the_end(void **state)
{
	int ends[2];
	make_pair(SOCK_SEQPACKET, ends);
	send_text(ends[0], "cut short", 0);
	send_text(ends[0], "whole", 0);
	close(ends[0]);
	assert_int_equal(events_now(ends[1]), POLLIN | POLLOUT | POLLHUP | POLLRDHUP);
	assert_int_equal(recv(ends[1], block, 3, 0), 3);
	expect_text(ends[1], "whole", 0);
	expect_text(ends[1], "", 0);
	assert_fails(send(ends[1], "x", 1, MSG_NOSIGNAL), EPIPE);
}

static void writing_to_a_closed_stream_raises_sigpipe(void **state)
{
	int ends[2];
	make_pair(SOCK_STREAM, ends);
	close(ends[1]);
	pid_t child = fork_child();
	if (child == 0) {
		signal(SIGPIPE, SIG_DFL);
		_exit(write(ends[0], "x", 1) < 0);
	}
	assert_int_equal(outcome_of(child), -SIGPIPE);
}

static void a_datagram_sender_waits_for_the_receiver(void **state)
{
	int receiver = autobound_socket(SOCK_DGRAM), sender = socket(AF_UNIX, SOCK_DGRAM, 0);
	struct name to = name_of_socket(receiver);
	const int count = 2000;
	pid_t child = fork_child();
	if (child == 0) {
		for (int i = 0; i < count; i++)
			if (sendto(sender, &i, sizeof(i), 0, &to.any, to.length) != sizeof(i))
				_exit(1);
		_exit(0);
	}
	for (int i = 0, got; i < count; i++) {
		assert_int_equal(recv(receiver, &got, sizeof(got), 0), sizeof(got));
		assert_int_equal(got, i);
	}
	assert_int_equal(outcome_of(child), 0);

	assert_int_equal(connect_to_socket(sender, receiver), 0);
	close(receiver);
	assert_fails(send(sender, "x", 1, 0), ECONNREFUSED);
	assert_fails(send(sender, "x", 1, 0), ENOTCONN);
}

static void a_read_ends_with_the_bytes_that_carry_a_descriptor(void **state)
{
	int ends[2], passed[2], got;
	make_pair(SOCK_STREAM, ends);
	make_pair(SOCK_STREAM, passed);
	send_text(ends[0], "a", 0);
	send_descriptor(ends[0], "b", passed[0]);
	send_text(ends[0], "c", 0);
	close(passed[0]);
	receive_item(ends[1], "ab", MSG_CMSG_CLOEXEC, &got, sizeof(got));
	assert_int_equal(fcntl(got, F_GETFD), FD_CLOEXEC);
	send_text(got, "through", 0);
	expect_text(passed[1], "through", 0);
	expect_text(ends[1], "c", 0);
}

static void descriptors_that_do_not_fit_are_closed(void **state)
{
	int ends[2], kept[2], lost[2], got;
	make_pair(SOCK_DGRAM, ends);
	make_pair(SOCK_STREAM, kept);
	make_pair(SOCK_STREAM, lost);
	assert_fails(send_item(ends[0], "x", SCM_RIGHTS, (int[]){kept[0], -1}, 2 * sizeof(int)), EBADF);
	assert_int_equal(send_item(ends[0], "x", SCM_RIGHTS, (int[]){kept[0], lost[0]}, 2 * sizeof(int)), 1);
	close(kept[0]);
	close(lost[0]);
	assert_int_equal(receive_item(ends[1], "x", 0, &got, sizeof(got)), MSG_CTRUNC);
	assert_true(events_after(lost[1], POLLHUP) & POLLHUP);
	assert_int_equal(events_now(kept[1]), POLLOUT);
}

// Linux collects when a Unix socket is closed, in the background.
static void provoke_collection(void)
{
	close(socket(AF_UNIX, SOCK_STREAM, 0));
}

static void a_cycle_is_collected_only_when_it_is_out_of_reach(void **state)
{
	int outer[2], cycle[2], canary[2], got;
	make_pair(SOCK_STREAM, outer);
	make_pair(SOCK_STREAM, cycle);
	assert_int_equal(pipe(canary), 0);
	send_descriptor(cycle[0], "itself", cycle[1]);
	send_descriptor(cycle[0], "canary", canary[1]);
	send_descriptor(outer[0], "handle", cycle[1]);
	close(cycle[0]);
	close(cycle[1]);
	close(canary[1]);
	provoke_collection();
	assert_int_equal(events_now(canary[0]), 0);

	receive_item(outer[1], "handle", 0, &got, sizeof(got));
	expect_text(got, "itself", MSG_PEEK);
	close(got);
	provoke_collection();
	assert_int_equal(events_after(canary[0], POLLHUP), POLLHUP);
}

static void a_long_chain_of_sockets_in_sockets_is_released(void **state)
{
	int canary[2];
	assert_int_equal(pipe(canary), 0);
	int head = canary[1];
	for (int i = 0; i < 900; i++) {
		int ends[2];
		make_pair(SOCK_STREAM, ends);
		send_descriptor(ends[0], "x", head);
		close(head);
		close(ends[0]);
		head = ends[1];
	}
	assert_int_equal(events_now(canary[0]), 0);
	close(head);
	assert_int_equal(events_after(canary[0], POLLHUP), POLLHUP);
}

static void credentials_name_each_writer(void **state)
{
	int ends[2];
	make_pair(SOCK_STREAM, ends);
	struct ucred who;
	socklen_t length = sizeof(who);
	assert_int_equal(getsockopt(ends[0], SOL_SOCKET, SO_PEERCRED, &who, &length), 0);
	assert_int_equal(who.pid, getpid());
	assert_int_equal(who.uid, geteuid());

	set_option(ends[1], SOL_SOCKET, SO_PASSCRED, 1);
	pid_t child = fork_child();
	if (child == 0)
		_exit(write(ends[0], "child", 5) != 5);
	assert_int_equal(outcome_of(child), 0);
	send_text(ends[0], "par", 0);
	send_text(ends[0], "ent", 0);
	receive_item(ends[1], "child", 0, &who, sizeof(who));
	assert_int_equal(who.pid, child);
	receive_item(ends[1], "parent", 0, &who, sizeof(who));
	assert_int_equal(who.pid, getpid());

	who.uid++;
	assert_int_equal(send_item(ends[0], "x", SCM_CREDENTIALS, &who, sizeof(who)),
			 geteuid() == 0 ? 1 : -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_path_leads_to_its_socket_even_when_renamed),
		cmocka_unit_test(a_full_backlog_gives_eagain),
		cmocka_unit_test(packets_keep_their_bounds_to_the_end),
		cmocka_unit_test(writing_to_a_closed_stream_raises_sigpipe),
		cmocka_unit_test(a_datagram_sender_waits_for_the_receiver),
		cmocka_unit_test(a_read_ends_with_the_bytes_that_carry_a_descriptor),
		cmocka_unit_test(descriptors_that_do_not_fit_are_closed),
		cmocka_unit_test(a_cycle_is_collected_only_when_it_is_out_of_reach),
		cmocka_unit_test(a_long_chain_of_sockets_in_sockets_is_released),
		cmocka_unit_test(credentials_name_each_writer),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
