#include "run/supervisor/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host.h"
#include "base/pidfd.h"
#include "platform/lockdown/privileges.h"

#define SENTRY_STACK_LIMIT (8 * MIB)

void supervisor_let_go(int fd)
{
	int null = open("/dev/null", O_RDWR);
	if (null >= 0 && null != fd) {
		dup2(null, fd);
		close(null);
	}
}

// Our own descriptors are all close-on-exec.
void supervisor_close_inherited(void)
{
	DIR *folder = opendir("/proc/self/fd");
	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);
		if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
			close(fd);
	}
	if (folder)
		closedir(folder);
}

void supervisor_block_passed_signals(sigset_t *set)
{
	static const int passed[] = {SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM, SIGUSR1,
				     SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP};
	sigemptyset(set);
	for (size_t i = 0; i < ARRAY_SIZE(passed); i++)
		sigaddset(set, passed[i]);
	sigprocmask(SIG_BLOCK, set, NULL);
}

struct inheritance supervisor_inherit(void)
{
	struct inheritance inheritance = {.parent = getppid()};
	for (int fd = 0; fd < 3; fd++) {
		inheritance.stdio[fd] = fcntl(fd, F_GETFD) < 0 ? -1 : fd;
		if (inheritance.stdio[fd] < 0)
			supervisor_let_go(fd);
	}
	return inheritance;
}

void supervisor_record_state(struct job_options *options)
{
	options->umask = umask(0);
	umask(options->umask);
	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		getrlimit(resource, &options->limits[resource]);
	for (int signal = 1; signal < NSIG; signal++) {
		struct sigaction action;
		if (sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			options->ignored_signals |= UINT64_C(1) << (signal - 1);
	}
}

// The helpers inherit these. The Sentry applies the caller's soft limits to the workload, and needs more
// itself. The stack limit decides where the host puts the vDSO, which must lie high.
static void adjust_limits(const struct job_options *options)
{
	static const int lifted[] = {RLIMIT_NOFILE, RLIMIT_FSIZE, RLIMIT_AS, RLIMIT_DATA, RLIMIT_CPU};
	for (size_t i = 0; i < ARRAY_SIZE(lifted); i++) {
		rlim_t most = options->limits[lifted[i]].rlim_max;
		setrlimit(lifted[i], &(struct rlimit){most, most});
	}
	struct rlimit stack = options->limits[RLIMIT_STACK];
	stack.rlim_cur = min_size(stack.rlim_max, SENTRY_STACK_LIMIT);
	setrlimit(RLIMIT_STACK, &stack);
}

int supervisor_become(struct job_options *options, struct failure *failure)
{
	supervisor_record_state(options);
	adjust_limits(options);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	int error = (int)host_result(prctl(PR_SET_CHILD_SUBREAPER, 1));
	if (error == 0)
		error = privileges_hide_memory();
	return error < 0 ? refuse(failure, "cannot start: %s", strerror(-error)) : 0;
}

int supervisor_watch_parent(pid_t parent, int *pidfd, struct failure *failure)
{
	*pidfd = parent == 0 ? -1 : host_pidfd_open(parent);
	if (getppid() != parent)
		return refuse(failure, "cannot start: the process that started me is gone");
	return parent != 0 && *pidfd < 0 ? refuse(failure, "cannot start: %s", strerror(-*pidfd)) : 0;
}
