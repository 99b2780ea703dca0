#include "run/helper/child.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "base/pidfd.h"
#include "policy/path.h"

char *child_find_folder(void)
{
	char program[PATH_MAX] = {0};
	if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
		return NULL;
	bool is_helper = strncmp(basename(program), "sr-", 3) == 0;
	return path_clean(program, is_helper ? ".." : "../libexec");
}

// Makes a pipe that signals the child's group when either end is closed.
static int arm_pipe(const struct child *child, int signal, int ends[2])
{
	ASSERT(child->pid > 0);
	struct f_owner_ex group = {F_OWNER_PGRP, child->pid};
	if (pipe2(ends, O_CLOEXEC) < 0)
		return host_error();
	for (size_t i = 0; i < 2; i++)
		if (fcntl(ends[i], F_SETOWN_EX, &group) < 0 || fcntl(ends[i], F_SETSIG, signal) < 0 ||
		    fcntl(ends[i], F_SETFL, O_ASYNC | O_NONBLOCK) < 0)
			return host_error();
	return 0;
}

// The byte fires it even if a fork of this process still holds both ends.
static void fire_pipe(int ends[2])
{
	if (ends[1] >= 0)
		host_result(write(ends[1], "", 1));
	host_close(&ends[1]);
	host_close(&ends[0]);
}

int child_start(struct child *child, const char *folder, const int descriptors[HELPER_FD_COUNT],
		enum spawn_place place)
{
	int error = spawn_helper(folder, child->name, descriptors, place, &child->pid, &child->control);
	return error < 0 ? error : child_adopt(child);
}

int child_adopt(struct child *child)
{
	child->pidfd = host_pidfd_open(child->pid);
	return child->pidfd < 0 ? child->pidfd : arm_pipe(child, SIGKILL, child->lifeline);
}

void child_signal_group(const struct child *child, int signal)
{
	int ends[2] = {-1, -1};
	if (child->pid > 0 && arm_pipe(child, signal, ends) < 0)
		log_error("cannot pass a signal on to %s", child->name);
	fire_pipe(ends);
}

void child_kill_group(struct child *child)
{
	fire_pipe(child->lifeline);
}

bool child_has_ended(const struct child *child, int milliseconds)
{
	struct pollfd watched = {child->pidfd, POLLIN, 0};
	return child->pidfd >= 0 && poll(&watched, 1, milliseconds) > 0;
}

void child_finish(struct child *child)
{
	child_kill_group(child);
	host_close(&child->control);
	// The leader's children become ours before it can be reaped, if this process is a subreaper.
	while (child->pid > 0) {
		siginfo_t ended = {0};
		long result = host_result(waitid(P_PGID, (id_t)child->pid, &ended, WEXITED | __WALL));
		if (result == 0 && ended.si_pid == child->pid)
			child->status = ended.si_code == CLD_EXITED ? W_EXITCODE(ended.si_status, 0)
								    : ended.si_status;
		if (result < 0 && result != -EINTR)
			child->pid = 0;
	}
	host_close(&child->pidfd);
}
