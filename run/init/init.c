#include "run/init/init.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/host.h"
#include "base/log.h"
#include "run/helper/helper.h"
#include "run/init/machine.h"
#include "run/init/orders.h"
#include "run/limits/kernel_text.h"
#include "run/resolve/defaults.h"

#define SIGNALLED_STATUS 128
// For a janitor to finish its chore, if the supervisor was killed.
#define STRAGGLER_SECONDS 2

bool init_claim_machine(void)
{
	// The kernel refuses this in any PID namespace but the first.
	return getpid() == 1 && reboot(RB_DISABLE_CAD) == 0;
}

static sigset_t awaited_signals(void)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	return signals;
}

static _Noreturn void become_command(const struct orders *orders)
{
	// Ctrl-C then reaches the command, not init.
	setpgid(0, 0);
	tcsetpgrp(STDIN_FILENO, getpid());
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);

	if ((orders->uid || orders->gid) &&
	    (setgroups(0, NULL) < 0 || setgid(orders->gid) < 0 || setuid(orders->uid) < 0))
		give_up("cannot become user %u:%u: %s", orders->uid, orders->gid, strerror(errno));
	if (orders->folder && chdir(orders->folder) < 0)
		give_up("cannot enter %s: %s", escaped(orders->folder).text, strerror(errno));
	// The kernel sets HOME=/ for want of anything better.
	const char *home = getenv("HOME");
	if (home && strcmp(home, "/") == 0)
		unsetenv("HOME");
	setenv("PATH", FALLBACK_PATH, false);
	execv("/proc/self/exe", orders->arguments.items);
	give_up("cannot start sentryrun: %s", strerror(errno));
}

// Reaps every orphan meanwhile. Gives the status as a shell would.
static int await_command(pid_t command)
{
	ASSERT(command > 0);
	sigset_t signals = awaited_signals();
	for (;;) {
		int number = sigwaitinfo(&signals, NULL);
		if (number == SIGINT || number == SIGTERM)
			kill(command, SIGTERM);
		int status;
		for (pid_t child; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
			if (child != command)
				continue;
			if (!WIFSTOPPED(status))
				return WIFEXITED(status) ? WEXITSTATUS(status)
							 : SIGNALLED_STATUS + WTERMSIG(status);
			// There is no shell to undo a Ctrl-Z.
			kill(command, SIGCONT);
		}
	}
}

static void await_stragglers(void)
{
	sigset_t signals = awaited_signals();
	for (;;) {
		pid_t child = waitpid(-1, NULL, WNOHANG | __WALL);
		if (child < 0 || (child == 0 &&
				  sigtimedwait(&signals, NULL, &(struct timespec){STRAGGLER_SECONDS, 0}) < 0))
			return;
	}
}

static int run_orders(struct orders *orders, struct failure *failure)
{
	struct kernel_text line;
	int error = machine_prepare(failure);
	if (error < 0)
		return error;
	if (!kernel_text_read(AT_FDCWD, "/proc/cmdline", &line))
		return refuse(failure, "cannot read /proc/cmdline");
	error = orders_read(line.text, orders, failure);
	if (error < 0)
		return error;

	pid_t command = fork();
	if (command < 0)
		return refuse(failure, "cannot start a process: %s", strerror(errno));
	if (command == 0)
		become_command(orders);
	int status = await_command(command);
	await_stragglers();
	return status;
}

static void save_status(const char *path, int status)
{
	// The workload may have been able to write to that folder. Not blocking, neither a FIFO nor a serial
	// line without a carrier keeps the machine up.
	SCOPED_FD int fd = open(
		path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK | O_CLOEXEC, 0644);
	if (fd < 0 || dprintf(fd, "%d\n", status) < 0)
		log_error("cannot write the status to %s: %s", escaped(path).text, strerror(errno));
}

void init_run_machine(void)
{
	// With SIGTTOU blocked, a process may use the console from the background.
	sigset_t blocked = awaited_signals();
	sigaddset(&blocked, SIGTTOU);
	sigprocmask(SIG_BLOCK, &blocked, NULL);

	struct orders orders = {0};
	struct failure failure;
	int status = run_orders(&orders, &failure);
	if (status < 0) {
		log_error("%s", failure.text);
		status = EXIT_REFUSED;
	}
	if (orders.status_path)
		save_status(orders.status_path, status);
	log_notice("exit status %d", status);
	machine_stop(orders.restarts);
}
