#include "run/foreground/foreground.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/host.h"
#include "run/supervisor/process.h"

static int watch_signals(struct foreground *foreground)
{
	sigset_t set;
	supervisor_block_passed_signals(&set);
	foreground->signals = (int)host_result(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
	return foreground->signals < 0 ? foreground->signals : 0;
}

int foreground_open(struct foreground *foreground, pid_t parent, struct failure *failure)
{
	*foreground = (struct foreground){
		.terminal = {.fd = -1, .channel = -1}, .terminal_channel = -1, .signals = -1, .parent = -1};
	int error = supervisor_watch_parent(parent, &foreground->parent, failure);
	if (error < 0)
		return error;
	error = watch_signals(foreground);
	if (error == 0)
		error = terminal_open(&foreground->terminal, &foreground->terminal_channel);
	return error < 0 ? refuse(failure, "cannot start: %s", strerror(-error)) : 0;
}

// Stops this process as `signal` would have, and says whether it did: the host spares an orphaned group.
static bool stop_self(int signal)
{
	sigset_t stop, resume, before;
	sigemptyset(&stop);
	sigaddset(&stop, signal);
	sigemptyset(&resume);
	sigaddset(&resume, SIGCONT);
	sigprocmask(SIG_BLOCK, &resume, &before);
	raise(signal);
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	bool was_stopped = sigtimedwait(&resume, NULL, &(struct timespec){0}) == SIGCONT;
	sigprocmask(SIG_SETMASK, &before, NULL);
	return was_stopped;
}

static bool suspend(void *context, int signal)
{
	const struct foreground_command *command = ((struct foreground *)context)->command;
	if (command->freeze)
		command->freeze(command->context, true);
	bool was_stopped = stop_self(signal);
	if (command->freeze)
		command->freeze(command->context, false);
	return was_stopped;
}

// A stop that came from inside is the sandbox's own affair, unless it is the kind that a program at a
// terminal sends itself to get back to the shell. Following any other would freeze whoever was going to
// continue it.
static void follow_stop(struct foreground *foreground, int signal)
{
	if (!foreground->asked_to_stop && (signal == SIGSTOP || foreground->terminal.fd < 0))
		return;
	foreground->asked_to_stop = false;
	suspend(foreground, signal == SIGSTOP ? SIGTSTP : signal);
	foreground->command->send(foreground->command->context, NOTE_CONTINUE, 0);
}

static void pass_signals(struct foreground *foreground)
{
	struct signalfd_siginfo info;
	while (read(foreground->signals, &info, sizeof(info)) == sizeof(info)) {
		bool from_terminal =
			info.ssi_code == SI_KERNEL && info.ssi_signo != SIGHUP && info.ssi_signo != SIGALRM;
		foreground->asked_to_stop |= info.ssi_signo == SIGTSTP;
		foreground->command->send(foreground->command->context,
					  from_terminal ? NOTE_TERMINAL_SIGNAL : NOTE_SIGNAL,
					  (int)info.ssi_signo);
	}
}

bool foreground_follow(struct foreground *foreground, const struct foreground_command *command)
{
	enum {
		COMMAND,
		SIGNALS,
		PARENT,
		TERMINAL,
		WATCHED_COUNT
	};
	foreground->command = command;
	host_close(&foreground->terminal_channel);
	supervisor_let_go(STDIN_FILENO);
	supervisor_let_go(STDOUT_FILENO);
	for (;;) {
		struct pollfd watched[WATCHED_COUNT] = {
			[COMMAND] = {command->events, POLLIN, 0},
			[SIGNALS] = {foreground->signals, POLLIN, 0},
			[PARENT] = {foreground->parent, POLLIN, 0},
			[TERMINAL] = {foreground->terminal.channel, POLLIN, 0},
		};
		poll(watched, WATCHED_COUNT, -1);
		if (watched[PARENT].revents)
			return false;
		if (watched[SIGNALS].revents)
			pass_signals(foreground);
		if (watched[TERMINAL].revents)
			terminal_serve(&foreground->terminal, suspend, foreground);
		int stop_signal = watched[COMMAND].revents ? command->poll(command->context) : 0;
		if (stop_signal < 0)
			return true;
		if (stop_signal > 0)
			follow_stop(foreground, stop_signal);
	}
}

void foreground_close(struct foreground *foreground)
{
	terminal_close(&foreground->terminal);
	host_close(&foreground->terminal_channel);
	host_close(&foreground->signals);
	host_close(&foreground->parent);
}
