// poll, select, epoll and eventfd.
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/guest/stream_checks.h"

static int change(int set, int operation, int fd, uint32_t events)
{
	return epoll_ctl(set, operation, fd, &(struct epoll_event){events, {.fd = fd}});
}

static int set_watching(int fd, uint32_t events)
{
	int set = epoll_create1(0);
	assert_int_equal(change(set, EPOLL_CTL_ADD, fd, events), 0);
	return set;
}

// The descriptor of the first event, or -1.
static int next_ready(int set)
{
	struct epoll_event event;
	return epoll_wait(set, &event, 1, 0) == 1 ? event.data.fd : -1;
}

static void do_nothing(int signal)
{
}

static void an_eventfd_counts(void **state)
{
	int fd = eventfd(2, EFD_NONBLOCK), semaphore = eventfd(2, EFD_SEMAPHORE);
	eventfd_t value;
	assert_int_equal(eventfd_write(fd, UINT64_MAX - 3), 0);
	assert_int_equal(readiness_of(fd), POLLIN);
	assert_fails(eventfd_write(fd, 1), EAGAIN);
	assert_fails(eventfd_write(fd, UINT64_MAX), EINVAL);
	assert_fails(read(fd, &value, 4), EINVAL);
	assert_int_equal(eventfd_read(fd, &value), 0);
	assert_int_equal(value, UINT64_MAX - 1);
	assert_fails(eventfd_read(fd, &value), EAGAIN);
	assert_int_equal(eventfd_read(semaphore, &value), 0);
	assert_int_equal(value, 1);
}

static void poll_skips_negative_and_marks_closed_descriptors(void **state)
{
	struct pollfd requests[] = {{-1, POLLIN, 7}, {900, 0, 0}, {open("/dev/null", O_RDWR), POLLOUT, 0}};
	assert_int_equal(poll(requests, 3, -1), 2);
	assert_int_equal(requests[0].revents, 0);
	assert_int_equal(requests[1].revents, POLLNVAL);
	assert_int_equal(requests[2].revents, POLLOUT);
}

static void poll_wakes_for_another_process(void **state)
{
	struct pollfd requests[] = {{eventfd(0, 0), POLLIN, 0}, {eventfd(0, 0), POLLIN, 0}};
	pid_t child = fork_child();
	if (!child)
		_exit(poll(requests, 2, -1) != 1 || requests[1].revents != POLLIN);
	await_sleep(child);
	kill(child, SIGSTOP);
	assert_int_equal(waitpid(child, NULL, WUNTRACED), child);
	kill(child, SIGCONT);
	assert_int_equal(eventfd_write(requests[1].fd, 1), 0);
	assert_int_equal(outcome_of(child), 0);
}

static void select_counts_bits_and_clears_the_rest(void **state)
{
	int both = eventfd(1, 0), ends[2];
	assert_int_equal(pipe(ends), 0);
	close(ends[1]);
	fd_set readable, writable;
	FD_ZERO(&writable);
	FD_SET(both, &writable);
	FD_SET(ends[0], &writable);
	readable = writable;
	assert_int_equal(select(FD_SETSIZE, &readable, &writable, NULL, NULL), 3);
	assert_true(FD_ISSET(ends[0], &readable) && !FD_ISSET(ends[0], &writable));

	// A hang-up is no reason to wake one who asks only about writing.
	struct timeval timeout = {0, 2000};
	FD_ZERO(&writable);
	FD_SET(ends[0], &writable);
	assert_int_equal(select(FD_SETSIZE, NULL, &writable, NULL, &timeout), 0);
	assert_int_equal(timeout.tv_usec, 0);

	FD_SET(ends[1], &writable);
	assert_fails(select(FD_SETSIZE, NULL, &writable, NULL, &timeout), EBADF);
}

static void a_mask_holds_for_the_call_alone(void **state)
{
	sigset_t blocked, none, after;
	sigemptyset(&none);
	blocked = none;
	sigaddset(&blocked, SIGUSR1);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
	struct epoll_event event;

	raise(SIGUSR1);
	assert_fails(ppoll(NULL, 0, NULL, &none), EINTR);
	raise(SIGUSR1);
	assert_fails(pselect(0, NULL, NULL, NULL, NULL, &none), EINTR);
	raise(SIGUSR1);
	assert_fails(epoll_pwait(epoll_create1(0), &event, 1, -1, &none), EINTR);
	sigprocmask(SIG_SETMASK, &none, &after);
	assert_true(sigismember(&after, SIGUSR1));
}

static void each_trigger_reports_as_often_as_it_should(void **state)
{
	int fd = eventfd(1, 0);
	int level = set_watching(fd, EPOLLIN), edge = set_watching(fd, EPOLLIN | EPOLLET);
	int once = set_watching(fd, EPOLLIN | EPOLLONESHOT);
	assert_true(next_ready(level) == fd && next_ready(edge) == fd && next_ready(once) == fd);
	assert_true(next_ready(level) == fd && next_ready(edge) == -1 && next_ready(once) == -1);
	assert_int_equal(eventfd_write(fd, 1), 0);
	assert_true(next_ready(edge) == fd && next_ready(once) == -1);
	assert_int_equal(change(once, EPOLL_CTL_MOD, fd, EPOLLIN), 0);
	assert_int_equal(next_ready(once), fd);
}

static void ready_files_take_turns(void **state)
{
	enum {
		COUNT = 150
	};
	int set = epoll_create1(0), fds[COUNT];
	for (int i = 0; i < COUNT; i++) {
		fds[i] = eventfd(1, 0);
		assert_int_equal(change(set, EPOLL_CTL_ADD, fds[i], EPOLLIN), 0);
	}
	struct epoll_event events[2 * COUNT];
	assert_int_equal(epoll_wait(set, events, 2 * COUNT, 0), COUNT);
	for (int i = 0; i < 2 * COUNT; i++)
		assert_int_equal(next_ready(set), fds[i % COUNT]);
	for (int i = 0; i < COUNT; i++)
		close(fds[i]);
}

static void a_watch_ends_with_the_file_not_the_descriptor(void **state)
{
	int fd = eventfd(1, 0), copy = dup(fd), set = set_watching(fd, EPOLLIN);
	close(fd);
	assert_int_equal(next_ready(set), fd);
	close(copy);
	assert_int_equal(next_ready(set), -1);
}

static void a_bad_buffer_loses_no_edge(void **state)
{
	int fd = eventfd(1, 0), set = set_watching(fd, EPOLLIN | EPOLLET);
	struct epoll_event *volatile nowhere = (struct epoll_event *)8;
	assert_fails(epoll_wait(set, nowhere, 1, 0), EFAULT);
	assert_int_equal(next_ready(set), fd);
}

static void sets_nest_five_deep_and_never_in_a_circle(void **state)
{
	int fd = eventfd(0, 0), innermost = set_watching(fd, EPOLLIN), outermost = innermost;
	for (int depth = 1; depth < 5; depth++)
		outermost = set_watching(outermost, EPOLLIN);
	assert_fails(change(epoll_create1(0), EPOLL_CTL_ADD, outermost, EPOLLIN), ELOOP);
	assert_fails(change(innermost, EPOLL_CTL_ADD, outermost, EPOLLIN), ELOOP);
	assert_int_equal(readiness_of(outermost), 0);
	assert_int_equal(eventfd_write(fd, 1), 0);
	assert_int_equal(readiness_of(outermost), POLLIN);
}

// Linux refuses most of these watches, to the same end.
static void a_wake_up_does_not_take_every_path_through_nested_sets(void **state)
{
	int fd = eventfd(0, 0), inner = set_watching(fd, EPOLLIN);
	for (int depth = 1; depth < 5; depth++) {
		int outer = epoll_create1(0);
		for (int i = 0; i < 240; i++)
			change(outer, EPOLL_CTL_ADD, dup(inner), EPOLLIN);
		inner = outer;
	}
	for (int i = 0; i < 100; i++)
		assert_int_equal(eventfd_write(fd, 1), 0);
	closefrom(fd);
}

static void a_signalfd_does_not_signal_itself_for_ever(void **state)
{
	pid_t child = fork_child();
	if (child == 0) {
		sigset_t all;
		sigfillset(&all);
		sigprocmask(SIG_BLOCK, &all, NULL);
		int fd = signalfd(-1, &all, 0);
		fcntl(fd, F_SETOWN, getpid());
		fcntl(fd, F_SETSIG, SIGRTMIN);
		fcntl(fd, F_SETFL, O_ASYNC);
		_exit(raise(SIGUSR1));
	}
	int status;
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static void bad_changes_are_refused(void **state)
{
	int fd = eventfd(0, 0), set = set_watching(fd, EPOLLIN | EPOLLEXCLUSIVE);
	assert_fails(change(set, EPOLL_CTL_ADD, fd, EPOLLIN), EEXIST);
	assert_fails(change(set, EPOLL_CTL_MOD, fd, EPOLLIN), EINVAL);
	assert_fails(change(set, EPOLL_CTL_DEL, dup(fd), 0), ENOENT);
	assert_fails(change(set, EPOLL_CTL_ADD, set, EPOLLIN), EINVAL);
	assert_fails(change(fd, EPOLL_CTL_ADD, set, EPOLLIN), EINVAL);
	assert_fails(change(set, EPOLL_CTL_ADD, open("/dev/zero", O_RDONLY), EPOLLIN), EPERM);
}

static void an_exclusive_event_wakes_one_waiter(void **state)
{
	int fd = eventfd(0, 0);
	pid_t children[3];
	for (int i = 0; i < 3; i++) {
		int set = set_watching(fd, EPOLLIN | EPOLLEXCLUSIVE);
		struct epoll_event event;
		children[i] = fork_child();
		if (!children[i])
			_exit(epoll_wait(set, &event, 1, -1) != 1);
		await_sleep(children[i]);
	}
	assert_int_equal(eventfd_write(fd, 1), 0);
	pid_t woken = wait(NULL);
	for (int i = 0; i < 3; i++) {
		if (children[i] == woken)
			continue;
		assert_int_equal(waitpid(children[i], NULL, WNOHANG), 0);
		await_sleep(children[i]);
		kill(children[i], SIGKILL);
		waitpid(children[i], NULL, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_eventfd_counts),
		cmocka_unit_test(poll_skips_negative_and_marks_closed_descriptors),
		cmocka_unit_test(poll_wakes_for_another_process),
		cmocka_unit_test(select_counts_bits_and_clears_the_rest),
		cmocka_unit_test(a_mask_holds_for_the_call_alone),
		cmocka_unit_test(each_trigger_reports_as_often_as_it_should),
		cmocka_unit_test(ready_files_take_turns),
		cmocka_unit_test(a_watch_ends_with_the_file_not_the_descriptor),
		cmocka_unit_test(a_bad_buffer_loses_no_edge),
		cmocka_unit_test(sets_nest_five_deep_and_never_in_a_circle),
		cmocka_unit_test(a_wake_up_does_not_take_every_path_through_nested_sets),
		cmocka_unit_test(a_signalfd_does_not_signal_itself_for_ever),
		cmocka_unit_test(bad_changes_are_refused),
		cmocka_unit_test(an_exclusive_event_wakes_one_waiter),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
