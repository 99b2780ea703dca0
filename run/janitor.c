#include "run/janitor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "platform/lockdown/privileges.h"

#define JANITOR_NAME "sr-janitor"

static int open_pidfd(pid_t pid)
{
	return (int)host_result(syscall(SYS_pidfd_open, pid, 0));
}

static bool await(int fd, short events)
{
	long result = -EINTR;
	while (result == -EINTR)
		result = host_result(poll(&(struct pollfd){fd, events, 0}, 1, -1));
	return result > 0;
}

// Stderr stays open, so that whoever reads it to its end finds the chore done. The pidfd tells that the
// supervisor's sockets and locks are released, which the end of the tether alone does not.
static bool outlive(int supervisor, int tether)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	prctl(PR_SET_NAME, JANITOR_NAME);
	if (privileges_hide_memory() < 0 || chdir("/") < 0 || dup2(supervisor, STDIN_FILENO) < 0 ||
	    dup2(tether, STDOUT_FILENO) < 0)
		return false;
	closefrom(STDERR_FILENO + 1);
	return await(STDIN_FILENO, POLLIN) && await(STDOUT_FILENO, POLLHUP);
}

int janitor_start(struct janitor *janitor, void (*chore)(void *context), void *context)
{
	SCOPED_FD int supervisor = open_pidfd(getpid());
	int ends[2];
	if (supervisor < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return supervisor < 0 ? supervisor : host_error();
	SCOPED_FD int far_end = ends[0];
	SCOPED_FD int tether = ends[1];
	pid_t pid = (pid_t)host_result(fork());
	if (pid < 0)
		return pid;
	if (pid == 0) {
		if (outlive(supervisor, far_end))
			chore(context);
		_exit(0);
	}
	// Out of reach of what is sent to the supervisor's group.
	setpgid(pid, pid);
	*janitor = (struct janitor){pid, open_pidfd(pid), take_fd(&tether)};
	int error = janitor->pidfd < 0 ? janitor->pidfd : 0;
	if (error < 0)
		janitor_dismiss(janitor);
	return error;
}

bool janitor_is_lost(const struct janitor *janitor, struct failure *failure)
{
	if (janitor->pid <= 0 || poll(&(struct pollfd){janitor->pidfd, POLLIN, 0}, 1, 0) <= 0)
		return false;
	failure_set(failure, JANITOR_NAME " ended early, so the run was ended too");
	return true;
}

void janitor_dismiss(struct janitor *janitor)
{
	if (janitor->pid <= 0)
		return;
	// While it is a child that is yet to be reaped, its id is its own.
	if (waitpid(janitor->pid, NULL, WNOHANG) == 0 && kill(janitor->pid, SIGKILL) == 0)
		while (host_result(waitpid(janitor->pid, NULL, 0)) == -EINTR)
			continue;
	host_close(&janitor->pidfd);
	host_close(&janitor->tether);
	janitor->pid = 0;
}
