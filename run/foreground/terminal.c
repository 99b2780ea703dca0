#include "run/foreground/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"

int terminal_open(struct terminal *terminal, int *sentry_end)
{
	*terminal = (struct terminal){.fd = -1, .channel = -1};
	*sentry_end = -1;
	int fd = STDIN_FILENO;
	while (fd <= STDERR_FILENO && !isatty(fd))
		fd++;
	if (fd > STDERR_FILENO)
		return 0;

	SCOPED_FD int copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	int ends[2];
	if (copy < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return host_error();
	terminal->fd = take_fd(&copy);
	terminal->channel = ends[0];
	*sentry_end = ends[1];
	return 0;
}

// A terminal that is not this process's controlling one has no background.
static bool in_background(const struct terminal *terminal)
{
	pid_t foreground = tcgetpgrp(terminal->fd);
	return foreground > 0 && foreground != getpgrp();
}

// The line's speed, framing and discipline are not the workload's to change.
static int set_modes(struct terminal *terminal, const struct terminal_modes *wanted)
{
	struct terminal_modes current;
	if (ioctl(terminal->fd, TERMINAL_GET_MODES2, &current) != 0)
		return host_error();
	if (!terminal->modes_changed)
		terminal->original_modes = current;
	terminal->modes_changed = true;

	struct terminal_modes modes = *wanted;
	modes.control = current.control;
	modes.discipline = current.discipline;
	modes.input_speed = current.input_speed;
	modes.output_speed = current.output_speed;
	return (int)host_result(ioctl(terminal->fd, TERMINAL_SET_MODES2, &modes));
}

// False if the window was really resized since the workload last set a size.
static bool has_workload_size(const struct terminal *terminal)
{
	struct winsize size;
	return terminal->size_changed && ioctl(terminal->fd, TIOCGWINSZ, &size) == 0 &&
	       memcmp(&size, &terminal->last_size, sizeof(size)) == 0;
}

static int set_size(struct terminal *terminal, const struct winsize *size)
{
	if (!has_workload_size(terminal) && ioctl(terminal->fd, TIOCGWINSZ, &terminal->original_size) != 0)
		return host_error();
	terminal->size_changed = true;
	terminal->last_size = *size;
	return (int)host_result(ioctl(terminal->fd, TIOCSWINSZ, size));
}

// Moves this process to `group`, and the foreground with it. In between, it is in the background.
static int move_foreground(const struct terminal *terminal, pid_t group)
{
	sigset_t stop, previous;
	sigemptyset(&stop);
	sigaddset(&stop, SIGTTOU);
	sigprocmask(SIG_BLOCK, &stop, &previous);
	int error = setpgid(0, group) == 0 && tcsetpgrp(terminal->fd, group) == 0 ? 0 : host_error();
	sigprocmask(SIG_SETMASK, &previous, NULL);
	return error;
}

// As a shell does, so that a Ctrl-C at its prompt does not also end the script that started it.
static int take(struct terminal *terminal)
{
	pid_t group = getpgrp();
	if (group == getpid() || tcgetpgrp(terminal->fd) != group)
		return 0;
	terminal->original_group = group;
	return move_foreground(terminal, getpid());
}

static int carry_out(struct terminal *terminal, const struct terminal_request *request)
{
	switch (request->kind) {
	case TERMINAL_MAY_READ:
		return 0;
	case TERMINAL_SET_MODES:
		return set_modes(terminal, &request->modes);
	case TERMINAL_SET_SIZE:
		return set_size(terminal, &request->size);
	case TERMINAL_FLUSH_INPUT:
		return (int)host_result(tcflush(terminal->fd, TCIFLUSH));
	case TERMINAL_TAKE:
		return take(terminal);
	default:
		return -EINVAL;
	}
}

void terminal_serve(struct terminal *terminal, bool (*suspend)(void *context, int signal), void *context)
{
	struct terminal_request request;
	long size = host_result(recv(terminal->channel, &request, sizeof(request), MSG_DONTWAIT));
	if (size == -EAGAIN || size == -EINTR)
		return;
	if (size != sizeof(request)) {
		host_close(&terminal->channel);
		return;
	}

	bool reads = request.kind == TERMINAL_MAY_READ;
	int32_t answer;
	if (!in_background(terminal))
		answer = carry_out(terminal, &request);
	else if (request.may_stop)
		answer = suspend(context, reads ? SIGTTIN : SIGTTOU) ? -EINTR : -EIO;
	else
		answer = reads ? -EIO : 0;
	if (send(terminal->channel, &answer, sizeof(answer), MSG_DONTWAIT | MSG_NOSIGNAL) != sizeof(answer))
		host_close(&terminal->channel);
}

void terminal_close(struct terminal *terminal)
{
	// From the background there is nothing to restore: the shell that took the terminal has set it up.
	if (terminal->fd >= 0 && !in_background(terminal)) {
		if (terminal->modes_changed)
			ioctl(terminal->fd, TERMINAL_SET_MODES2, &terminal->original_modes);
		if (has_workload_size(terminal))
			ioctl(terminal->fd, TIOCSWINSZ, &terminal->original_size);
		if (terminal->original_group)
			move_foreground(terminal, terminal->original_group);
	}
	host_close(&terminal->fd);
	host_close(&terminal->channel);
}
