// Ptys: the line discipline, job control and hanging up.
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utmp.h>

#include "tests/guest/stream_checks.h"

struct pty {
	int master, terminal;
};

static struct pty open_pty(void)
{
	struct pty pty;
	assert_int_equal(openpty(&pty.master, &pty.terminal, NULL, NULL, NULL), 0);
	return pty;
}

static struct termios modes_of(struct pty pty)
{
	struct termios modes;
	assert_int_equal(tcgetattr(pty.terminal, &modes), 0);
	return modes;
}

static void set_modes(struct pty pty, struct termios modes)
{
	assert_int_equal(tcsetattr(pty.terminal, TCSANOW, &modes), 0);
}

// Runs `body` as the leader of a session that has the terminal, and returns once it has it.
static pid_t start_session(struct pty pty, int (*body)(void))
{
	pid_t child = fork_child();
	if (!child) {
		close(pty.master);
		signal(SIGINT, SIG_DFL);
		signal(SIGHUP, SIG_DFL);
		_exit(login_tty(pty.terminal) != 0 || write(1, "!", 1) != 1 ? 99 : body());
	}
	expect_stream(pty.master, "!");
	return child;
}

static void lines_are_edited_and_echoed(void **state)
{
	static const struct {
		const char *keys, *line, *echo;
	} cases[] = {
		{"plain\r", "plain\n", "plain\r\n"},
		{"ab\x7f"
		 "c\n",
		 "ac\n", "ab\b \bc\r\n"},
		{"ab\x15"
		 "c\n",
		 "c\n", "ab\b \b\b \bc\r\n"},
		{"a bc \x17\n", "a \n", "a bc \b \b\b \b\b \b\r\n"},
		{"\x01\x7f\n", "\n", "^A\b \b\b \b\r\n"},
		{"abc\t\x7f\n", "abc\n", "abc\t\b\b\b\b\b\r\n"},
		{"\x16\x03\n", "\x03\n", "^\b^C\r\n"},
		{"ab\x12\n", "ab\n", "ab^R\r\nab\r\n"},
		{"x\xc3\xa9\x7f\n", "x\n", "x\xc3\xa9\b \b\r\n"},
		{"no end\x04", "no end", "no end"},
		{"\x04", "", ""},
	};
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		struct pty pty = open_pty();
		struct termios modes = modes_of(pty);
		modes.c_iflag |= IUTF8;
		set_modes(pty, modes);
		write_text(pty.master, cases[i].keys);
		expect_read(pty.terminal, cases[i].line);
		expect_stream(pty.master, cases[i].echo);
		close(pty.master);
		close(pty.terminal);
	}
}

static void a_read_gives_one_line(void **state)
{
	struct pty pty = open_pty();
	write_text(pty.master, "one\ntwo\nthr");
	expect_stream(pty.master, "one\r\ntwo\r\nthr");
	expect_read(pty.terminal, "one\n");
	expect_read(pty.terminal, "two\n");
	assert_int_equal(readiness_of(pty.terminal), POLLOUT);

	struct termios modes = modes_of(pty);
	cfmakeraw(&modes);
	set_modes(pty, modes);
	expect_read(pty.terminal, "thr");
}

static void raw_reads_follow_vmin_and_vtime(void **state)
{
	struct pty pty = open_pty();
	struct termios modes = modes_of(pty);
	cfmakeraw(&modes);
	modes.c_cc[VMIN] = 0;
	set_modes(pty, modes);
	expect_read(pty.terminal, "");

	modes.c_cc[VMIN] = 5;
	modes.c_cc[VTIME] = 1;
	set_modes(pty, modes);
	write_text(pty.master, "\x03\r");
	expect_read(pty.terminal, "\x03\r");
	write_text(pty.terminal, "a\n");
	expect_stream(pty.master, "a\n");
}

static void the_stop_key_holds_output(void **state)
{
	struct pty pty = open_pty();
	fcntl(pty.terminal, F_SETFL, O_NONBLOCK);
	write_text(pty.master, "\x13\n");
	assert_int_equal(poll(&(struct pollfd){pty.terminal, POLLIN, 0}, 1, -1), 1);
	assert_fails(write(pty.terminal, "x", 1), EAGAIN);
	write_text(pty.master, "\x11");
	assert_int_equal(poll(&(struct pollfd){pty.terminal, POLLOUT, 0}, 1, -1), 1);
}

static void packet_mode_tells_news_from_output(void **state)
{
	struct pty pty = open_pty();
	char got[8];
	assert_int_equal(ioctl(pty.master, TIOCPKT, &(int){1}), 0);
	assert_int_equal(tcflush(pty.terminal, TCIFLUSH), 0);
	assert_true(readiness_of(pty.master) & POLLPRI);
	expect_read(pty.master, (char[]){TIOCPKT_FLUSHREAD, 0});
	write_text(pty.terminal, "x");
	assert_int_equal(read(pty.master, got, sizeof(got)), 2);
	assert_memory_equal(got, "\0x", 2);
}

static void a_terminal_has_a_name_once_unlocked(void **state)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY);
	char name[32];
	assert_int_equal(ptsname_r(master, name, sizeof(name)), 0);
	assert_fails(open(name, O_RDWR | O_NOCTTY), EIO);
	assert_int_equal(unlockpt(master), 0);
	int terminal = open(name, O_RDWR | O_NOCTTY);
	assert_string_equal(ttyname(terminal), name);
	assert_fails(tcgetpgrp(terminal), ENOTTY);
	close(master);
	assert_fails(access(name, F_OK), ENOENT);
}

static void each_side_sees_the_other_close(void **state)
{
	struct pty pty = open_pty();
	char byte;
	write_text(pty.terminal, "last");
	close(pty.terminal);
	expect_stream(pty.master, "last");
	assert_fails(read(pty.master, &byte, 1), EIO);
	assert_true(readiness_of(pty.master) & POLLHUP);

	pty = open_pty();
	close(pty.master);
	expect_read(pty.terminal, "");
	assert_fails(write(pty.terminal, "x", 1), EIO);
}

static int wait_forever(void)
{
	return pause();
}

static void ctrl_c_ends_the_foreground_job(void **state)
{
	struct pty pty = open_pty();
	pid_t child = start_session(pty, wait_forever);
	assert_int_equal(tcgetpgrp(pty.master), child);
	write_text(pty.master, "\x03");
	assert_int_equal(outcome_of(child), -SIGINT);
}

static void closing_the_master_hangs_up(void **state)
{
	struct pty pty = open_pty();
	pid_t child = start_session(pty, wait_forever);
	close(pty.master);
	assert_int_equal(outcome_of(child), -SIGHUP);
}

static int exit_with_the_new_width(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGWINCH);
	sigprocmask(SIG_BLOCK, &set, NULL);
	struct winsize size;
	if (write(1, "?", 1) != 1 || sigwaitinfo(&set, NULL) != SIGWINCH)
		return 1;
	return ioctl(open("/dev/tty", O_RDWR), TIOCGWINSZ, &size) ? 1 : size.ws_col;
}

static void resizing_signals_the_foreground(void **state)
{
	struct pty pty = open_pty();
	pid_t child = start_session(pty, exit_with_the_new_width);
	expect_stream(pty.master, "?");
	assert_int_equal(ioctl(pty.master, TIOCSWINSZ, &(struct winsize){.ws_row = 5, .ws_col = 77}), 0);
	assert_int_equal(outcome_of(child), 77);
}

// Gives the job's exit code, which is the first byte that it read.
static int run_a_job_like_a_shell(void)
{
	pid_t job = fork();
	if (!job) {
		char byte;
		signal(SIGTTIN, SIG_DFL);
		_exit(setpgid(0, 0) == 0 && read(0, &byte, 1) == 1 ? byte : 1);
	}
	int status;
	if (waitpid(job, &status, WUNTRACED) != job || status != W_STOPCODE(SIGTTIN))
		return 2;
	if (tcsetpgrp(0, job) != 0 || kill(job, SIGCONT) != 0 || waitpid(job, &status, 0) != job)
		return 3;
	return WEXITSTATUS(status);
}

static void a_background_read_stops_until_it_has_the_foreground(void **state)
{
	struct pty pty = open_pty();
	pid_t child = start_session(pty, run_a_job_like_a_shell);
	write_text(pty.master, "k\n");
	assert_int_equal(outcome_of(child), 'k');
}

static void a_new_session_has_no_terminal_until_it_opens_one(void **state)
{
	struct pty pty = open_pty();
	const char *name = ttyname(pty.terminal);
	pid_t child = fork_child();
	if (!child) {
		bool had_none = setsid() > 0 && open("/dev/tty", O_RDWR) < 0 && errno == ENXIO;
		_exit(!had_none || tcgetsid(open(name, O_RDWR)) != getpid());
	}
	assert_int_equal(outcome_of(child), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_are_edited_and_echoed),
		cmocka_unit_test(a_read_gives_one_line),
		cmocka_unit_test(raw_reads_follow_vmin_and_vtime),
		cmocka_unit_test(the_stop_key_holds_output),
		cmocka_unit_test(packet_mode_tells_news_from_output),
		cmocka_unit_test(a_terminal_has_a_name_once_unlocked),
		cmocka_unit_test(each_side_sees_the_other_close),
		cmocka_unit_test(ctrl_c_ends_the_foreground_job),
		cmocka_unit_test(closing_the_master_hangs_up),
		cmocka_unit_test(resizing_signals_the_foreground),
		cmocka_unit_test(a_background_read_stops_until_it_has_the_foreground),
		cmocka_unit_test(a_new_session_has_no_terminal_until_it_opens_one),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
