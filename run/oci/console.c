#include "run/oci/console.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/host.h"
#include "base/passing.h"

#define MULTIPLEXER "/dev/ptmx"

int console_check(const struct oci_process *process, const char *socket_path, bool is_detached,
		  struct failure *failure)
{
	if (process->has_terminal && is_detached && !socket_path)
		return refuse(failure, "a detached process with a terminal needs --console-socket");
	if (socket_path && !(process->has_terminal && is_detached))
		return refuse(failure, "--console-socket is for a detached process with a terminal");
	return 0;
}

// By way of a descriptor, since the path may be too long for an address.
static int dial(const char *path, int type)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	SCOPED_FD int place = (int)host_result(open(path, O_PATH | O_CLOEXEC));
	if (place < 0)
		return place;
	snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", place);
	SCOPED_FD int connection = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
	if (connection < 0 || connect(connection, (struct sockaddr *)&address, sizeof address) < 0)
		return host_error();
	return take_fd(&connection);
}

static int send_master(int master, const char *socket_path)
{
	SCOPED_FD int connection = dial(socket_path, SOCK_STREAM);
	if (connection == -EPROTOTYPE)
		connection = dial(socket_path, SOCK_SEQPACKET);
	if (connection < 0)
		return connection;
	union descriptor_message control;
	struct msghdr message = {.msg_iov = &(struct iovec){MULTIPLEXER, strlen(MULTIPLEXER)},
				 .msg_iovlen = 1};
	attach_descriptor(&message, &control, master);
	return sendmsg(connection, &message, MSG_NOSIGNAL) < 0 ? host_error() : 0;
}

int console_open(struct console *console, const struct oci_process *process, const char *socket_path,
		 struct failure *failure)
{
	if (!process->has_terminal)
		return 0;
	console->master = open(MULTIPLEXER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (console->master >= 0 && unlockpt(console->master) == 0)
		console->slave = ioctl(console->master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (console->slave < 0 || ioctl(console->master, TIOCSWINSZ, &process->console_size) < 0)
		return refuse(failure, "cannot make a terminal: %s", strerror(errno));
	if (!socket_path) {
		console_follow_size(console);
		return 0;
	}
	int error = send_master(console->master, socket_path);
	host_close(&console->master);
	if (error < 0)
		return refuse(failure, "--console-socket: cannot send to %s: %s", escaped(socket_path).text,
			      strerror(-error));
	return 0;
}

void console_close(struct console *console)
{
	if (console->is_raw)
		tcsetattr(STDIN_FILENO, TCSADRAIN, &console->original_modes);
	console->is_raw = false;
	host_close(&console->master);
	host_close(&console->slave);
}

void console_begin_relay(struct console *console)
{
	if (console->master < 0)
		return;
	fcntl(console->master, F_SETFL, O_NONBLOCK);
	if (tcgetattr(STDIN_FILENO, &console->original_modes) < 0)
		return;
	struct termios raw = console->original_modes;
	cfmakeraw(&raw);
	console->is_raw = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

void console_follow_size(const struct console *console)
{
	struct winsize size;
	if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0)
		ioctl(console->master, TIOCSWINSZ, &size);
}

void console_relay_input(struct console *console)
{
	if (console->input_length == 0) {
		long got = host_result(read(STDIN_FILENO, console->input, sizeof console->input));
		console->input_has_ended = got <= 0 && got != -EINTR && got != -EAGAIN;
		console->input_length = (size_t)max_i64(got, 0);
	}
	size_t taken = (size_t)max_i64(write(console->master, console->input, console->input_length), 0);
	console->input_length -= taken;
	memmove(console->input, console->input + taken, console->input_length);
}

// If nobody reads our output, the process is hung up on.
bool console_relay_output(struct console *console)
{
	char bytes[16 * KIB];
	long got = host_result(read(console->master, bytes, sizeof bytes));
	if (got > 0 && host_write_all(STDOUT_FILENO, bytes, (size_t)got) < 0)
		host_close(&console->master);
	return got > 0;
}
