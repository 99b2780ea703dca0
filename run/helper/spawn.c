#include "run/helper/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/log.h"

#define FOUNDER_STACK_SIZE (256 * KIB)

// Copies the descriptors above all their targets first, so that placing one cannot overwrite another.
static int plan_descriptors(posix_spawn_file_actions_t *actions, const int *descriptors, int *copies)
{
	int error = 0;
	for (int target = HELPER_CONTROL_FD; error == 0 && target < HELPER_FD_COUNT; target++) {
		if (descriptors[target] < 0) {
			error = -posix_spawn_file_actions_addclose(actions, target);
			continue;
		}
		copies[target] =
			(int)host_result(fcntl(descriptors[target], F_DUPFD_CLOEXEC, HELPER_FD_COUNT));
		error = copies[target] < 0
				? copies[target]
				: -posix_spawn_file_actions_adddup2(actions, copies[target], target);
	}
	if (error == 0)
		error = -posix_spawn_file_actions_addclosefrom_np(actions, HELPER_FD_COUNT);
	if (error == 0)
		error = -posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
	return error < 0 ? error : -posix_spawn_file_actions_adddup2(actions, STDIN_FILENO, STDOUT_FILENO);
}

void spawn_attributes_init(posix_spawnattr_t *attributes, short flags)
{
	sigset_t none, all;
	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(attributes);
	posix_spawnattr_setsigmask(attributes, &none);
	posix_spawnattr_setsigdefault(attributes, &all);
	posix_spawnattr_setflags(attributes, (short)(flags | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));
}

static int spawn(const char *path, const char *name, const int *descriptors, enum spawn_place place,
		 pid_t *pid)
{
	posix_spawnattr_t attributes;
	spawn_attributes_init(&attributes,
			      place == SPAWN_IN_OWN_SESSION ? POSIX_SPAWN_SETSID : POSIX_SPAWN_SETPGROUP);
	int copies[HELPER_FD_COUNT];
	for (size_t i = 0; i < HELPER_FD_COUNT; i++)
		copies[i] = -1;
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	int error = plan_descriptors(&actions, descriptors, copies);
	if (error == 0)
		error = -posix_spawn(pid, path, &actions, &attributes, (char *[]){(char *)name, NULL},
				     (char *[]){NULL});
	for (size_t i = 0; i < HELPER_FD_COUNT; i++)
		host_close(&copies[i]);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return error;
}

int spawn_helper(const char *folder, const char *name, const int descriptors[HELPER_FD_COUNT],
		 enum spawn_place place, pid_t *pid, int *control)
{
	SCOPED_MEM char *path = mem_printf("%s/%s", folder, name);
	if (!path)
		return -ENOMEM;
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return host_error();
	SCOPED_FD int our_end = ends[0];
	SCOPED_FD int childs_end = ends[1];

	int given[HELPER_FD_COUNT];
	for (int i = 0; i < HELPER_FD_COUNT; i++)
		given[i] = i == HELPER_CONTROL_FD ? childs_end : descriptors[i];
	int error = spawn(path, name, given, place, pid);
	if (error == 0)
		*control = take_fd(&our_end);
	return error;
}

struct founding {
	int (*start)(void *context);
	void *context;
	pid_t parent;
	int result;
};

static int found_session(void *argument)
{
	struct founding *founding = argument;
	// It holds the parent's descriptors, and so the lifelines.
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != founding->parent)
		return 1;
	founding->result = setsid() < 0 ? host_error() : founding->start(founding->context);
	return 0;
}

// The founder stands in for the calling thread, which sleeps until it has ended.
int spawn_together(int (*start)(void *context), void *context)
{
	SCOPED_MEM char *stack = mem_alloc_raw(FOUNDER_STACK_SIZE);
	if (!stack)
		return -ENOMEM;
	struct founding founding = {start, context, getpid(), 0};
	pid_t founder = clone(found_session, stack + FOUNDER_STACK_SIZE, CLONE_VM | CLONE_VFORK | CLONE_FILES,
			      &founding);
	if (founder < 0)
		return host_error();
	int status = 0;
	while (host_result(waitpid(founder, &status, __WALL)) == -EINTR)
		continue;
	// Our memory is then in no known state.
	if (status != 0)
		give_up("the start of the sandbox was cut short");
	return founding.result;
}
