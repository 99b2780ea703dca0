#include "run/oci/stand_in.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "base/pidfd.h"
#include "base/text.h"
#include "run/helper/helper.h"
#include "run/limits/tripwire.h"
#include "run/oci/journal.h"
#include "run/oci/waiting.h"
#include "run/record/whole_file.h"
#include "run/supervisor/outcome.h"
#include "run/supervisor/process.h"

#define MESSAGE_PREFIX "sentryrun: "
// All that a pipe holds. A Sentry that writes without end must not keep us from its deadlines.
#define MESSAGE_BYTES_PER_TURN (64 * KIB)

// Left out are our own faults and children, and the watchdog's.
static sigset_t hold_signals(void)
{
	const int own[] = {SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV, SIGSYS, SIGCHLD, SIGPIPE, TRIP_SIGNAL};
	sigset_t set;
	sigfillset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(own); i++)
		sigdelset(&set, own[i]);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return set;
}

void stand_in_hold_signals(void)
{
	hold_signals();
}

static int watch_signals(void)
{
	sigset_t set = hold_signals();
	return (int)host_result(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
}

// With a terminal it keeps none of the command's stdio, whose end the engine may be waiting for. Being the
// terminal's foreground, it gets the signals of the keys.
static int take_stdio(struct stand_in *self, struct console *console)
{
	if (setsid() < 0 || (console->slave >= 0 && ioctl(console->slave, TIOCSCTTY, 0) < 0))
		return host_error();
	for (int fd = 0; fd < 3; fd++) {
		if (console->slave >= 0)
			dup2(console->slave, fd);
		self->stdio[fd] = fcntl(fd, F_DUPFD_CLOEXEC, 3);
		if (self->stdio[fd] < 0)
			return host_error();
	}
	console_close(console);
	int ends[2], error = terminal_open(&self->terminal, &self->terminal_channel);
	if (error < 0 || pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return error < 0 ? error : host_error();
	self->messages = ends[0];
	dup2(ends[1], STDERR_FILENO);
	close(ends[1]);
	supervisor_let_go(STDIN_FILENO);
	supervisor_let_go(STDOUT_FILENO);
	self->signals = watch_signals();
	return self->signals < 0 ? self->signals : 0;
}

static char *without_prefix(char *line)
{
	return line + (text_starts_with(line, MESSAGE_PREFIX) ? strlen(MESSAGE_PREFIX) : 0);
}

// Once detached, they go to the log, and to the process's stderr if that has room.
static void relay_messages(struct stand_in *self)
{
	char text[NOTE_SHORT_BODY];
	for (size_t total = 0; total < MESSAGE_BYTES_PER_TURN;) {
		ssize_t length = read(self->messages, text, sizeof text - 1);
		if (length <= 0)
			return;
		total += (size_t)length;
		text[length] = '\0';
		if (self->channel >= 0) {
			note_send_short(self->channel, NOTE_TEXT, text, (size_t)length);
			continue;
		}
		if (poll(&(struct pollfd){self->stdio[STDERR_FILENO], POLLOUT, 0}, 1, 0) > 0)
			host_result(write(self->stdio[STDERR_FILENO], text, (size_t)length));
		for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;)
			journal_add("error", without_prefix(line));
	}
}

static _Noreturn void become(int channel, struct console *console,
			     int (*live)(struct stand_in *self, void *context), void *context)
{
	struct stand_in self = {.channel = channel, .messages = -1};
	int error = take_stdio(&self, console);
	if (error < 0) {
		struct failure failure;
		failure_set(&failure, "cannot start: %s", strerror(-error));
		note_send_short(channel, NOTE_TEXT, failure.text, strlen(failure.text));
		_exit(EXIT_REFUSED);
	}
	int status = live(&self, context);
	relay_messages(&self);
	terminal_close(&self.terminal);
	_exit(status);
}

int stand_in_start(struct stand_in_handle *handle, struct console *console,
		   int (*live)(struct stand_in *self, void *context), void *context, struct failure *failure)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return refuse(failure, "cannot start: %s", strerror(errno));
	SCOPED_FD int ours = ends[0];
	SCOPED_FD int theirs = ends[1];
	pid_t pid = fork();
	if (pid < 0)
		return refuse(failure, "cannot start: %s", strerror(errno));
	if (pid == 0) {
		host_close(&ours);
		become(theirs, console, live, context);
	}
	// The slave stays open while the master is relayed, which would else report a hang-up too early.
	if (console->master < 0)
		console_close(console);
	*handle = (struct stand_in_handle){pid, take_fd(&ours)};
	return 0;
}

// The first line has the cause, and later ones what followed from it.
int stand_in_await(struct stand_in_handle *handle, struct failure *failure)
{
	SCOPED_BUFFER struct buffer said = {0}, body = {0};
	struct note note;
	while (note_await(handle->channel, &note, &body, NOTE_SHORT_BODY, NULL) == 0) {
		if (note.kind != NOTE_TEXT)
			return 0;
		if (said.length < MESSAGE_BYTES_PER_TURN)
			buffer_add(&said, body.data, body.length);
	}
	if (said.length == 0)
		return refuse(failure, "the process ended before it had started");
	const char *cause = without_prefix(said.data);
	return refuse(failure, "%.*s", (int)strcspn(cause, "\n"), cause);
}

void stand_in_proceed(const struct stand_in_handle *handle)
{
	note_send(handle->channel, NOTE_CONTINUE, 0);
}

int stand_in_write_pid(const struct stand_in_handle *handle, const char *path, struct failure *failure)
{
	if (!path)
		return 0;
	struct whole_file file;
	SCOPED_BUFFER struct buffer text = {0};
	SCOPED_MEM char *place = mem_printf("%s%s", path[0] == '/' ? "" : "./", path);
	buffer_printf(&text, "%d", handle->pid);
	int error = place ? whole_file_open(&file, place) : -ENOMEM;
	if (error == 0)
		error = whole_file_write(&file, &text);
	if (error < 0)
		return refuse(failure, "--pid-file: cannot write %s: %s", escaped(path).text,
			      strerror(-error));
	return 0;
}

// Until it is reaped, no other process can have its number.
void stand_in_abandon(struct stand_in_handle *handle)
{
	if (handle->pid <= 0)
		return;
	kill(handle->pid, SIGKILL);
	await_child(handle->pid);
	host_close(&handle->channel);
	handle->pid = 0;
}

static void pass_signals(const struct stand_in_handle *handle, const struct console *console, int signals)
{
	for (struct signalfd_siginfo info; read(signals, &info, sizeof info) == sizeof info;) {
		if (info.ssi_signo == SIGWINCH && console->master >= 0)
			console_follow_size(console);
		else if (handle->pid > 0)
			kill(handle->pid, (int)info.ssi_signo);
	}
}

int stand_in_attend(struct stand_in_handle *handle, struct console *console)
{
	enum {
		ENDED,
		SIGNALS,
		INPUT,
		MASTER,
		WATCHED_COUNT
	};
	host_close(&handle->channel);
	console_begin_relay(console);
	SCOPED_FD int signals = watch_signals();
	SCOPED_FD int pidfd = host_pidfd_open(handle->pid);
	if (console->master < 0) {
		supervisor_let_go(STDIN_FILENO);
		supervisor_let_go(STDOUT_FILENO);
	}
	for (bool has_ended = pidfd < 0; !has_ended;) {
		bool wants_input =
			console->master >= 0 && !console->input_has_ended && !console->input_length;
		struct pollfd watched[WATCHED_COUNT] = {
			[ENDED] = {pidfd, POLLIN, 0},
			[SIGNALS] = {signals, POLLIN, 0},
			[INPUT] = {wants_input ? STDIN_FILENO : -1, POLLIN, 0},
			[MASTER] = {console->master, console->input_length ? POLLIN | POLLOUT : POLLIN, 0},
		};
		poll(watched, WATCHED_COUNT, -1);
		if (watched[SIGNALS].revents)
			pass_signals(handle, console, signals);
		if (watched[INPUT].revents || (watched[MASTER].revents & POLLOUT))
			console_relay_input(console);
		if (watched[MASTER].revents & POLLIN)
			console_relay_output(console);
		has_ended = watched[ENDED].revents;
	}
	while (console_relay_output(console))
		continue;
	console_close(console);
	int status = await_child(handle->pid);
	handle->pid = 0;
	return status < 0 ? EXIT_REFUSED : outcome_of_wait_status(status).exit_code;
}

bool stand_in_meet(struct stand_in *self)
{
	struct note note;
	SCOPED_BUFFER struct buffer body = {0};
	return note_send(self->channel, NOTE_CONTINUE, 0) == 0 &&
	       note_await(self->channel, &note, &body, 0, NULL) == 0;
}

void stand_in_detach(struct stand_in *self)
{
	host_close(&self->channel);
	host_close(&self->stdio[STDIN_FILENO]);
	host_close(&self->stdio[STDOUT_FILENO]);
	host_close(&self->terminal_channel);
	supervisor_close_inherited();
	host_result(chdir("/"));
}

// No shell waits behind a stand-in, so it is never in the background.
static bool never_suspend(void *context, int signal)
{
	return false;
}

bool stand_in_wait(struct stand_in *self, int fd, struct note *note)
{
	enum {
		OWN,
		SIGNALS,
		TERMINAL,
		MESSAGES,
		WATCHED_COUNT
	};
	for (;;) {
		struct pollfd watched[WATCHED_COUNT] = {
			[OWN] = {fd, POLLIN, 0},
			[SIGNALS] = {self->signals, POLLIN, 0},
			[TERMINAL] = {self->terminal.channel, POLLIN, 0},
			[MESSAGES] = {self->messages, POLLIN, 0},
		};
		poll(watched, WATCHED_COUNT, -1);
		if (watched[TERMINAL].revents)
			terminal_serve(&self->terminal, never_suspend, NULL);
		if (watched[MESSAGES].revents)
			relay_messages(self);
		struct signalfd_siginfo info;
		if (watched[SIGNALS].revents && read(self->signals, &info, sizeof info) == sizeof info) {
			int signal = (int)info.ssi_signo;
			bool is_typed = info.ssi_code == SI_KERNEL && signal != SIGHUP && signal != SIGCONT;
			*note = (struct note){is_typed ? NOTE_TERMINAL_SIGNAL : NOTE_SIGNAL, signal};
			return true;
		}
		if (watched[OWN].revents)
			return false;
	}
}

void stand_in_explain_exec(const char *name, int error, struct failure *failure)
{
	char reason[80];
	snprintf(reason, sizeof reason, "%s",
		 error == ENOENT && !strchr(name, '/') ? "executable file not found in $PATH"
						       : strerror(error));
	reason[0] = (char)tolower((unsigned char)reason[0]);
	failure_set(failure, "cannot run \"%s\": %s", escaped(name).text, reason);
}
