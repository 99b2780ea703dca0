#include "run/helper/janitor.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/passing.h"
#include "base/pidfd.h"
#include "run/helper/child.h"
#include "run/helper/spawn.h"

int janitor_start(struct janitor *janitor, const struct chore *chore, int folder)
{
	SCOPED_MEM char *helpers = child_find_folder();
	SCOPED_FD int supervisor = helpers ? host_pidfd_open(getpid()) : -ENOENT;
	if (supervisor < 0)
		return supervisor;
	int descriptors[HELPER_FD_COUNT];
	for (int i = 0; i < HELPER_FD_COUNT; i++)
		descriptors[i] = -1;
	descriptors[JANITOR_SUPERVISOR_FD] = supervisor;
	descriptors[JANITOR_FOLDER_FD] = folder;
	int error = spawn_helper(helpers, JANITOR_NAME, descriptors, SPAWN_IN_OWN_SESSION, &janitor->pid,
				 &janitor->tether);
	if (error < 0)
		return error;
	janitor->pidfd = host_pidfd_open(janitor->pid);
	error = janitor->pidfd < 0 ? janitor->pidfd : socket_send_all(janitor->tether, chore, sizeof *chore);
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
