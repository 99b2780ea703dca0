#include "run/vm/guest_sentry.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "gofer/fs/measure.h"
#include "gofer/wire/frame.h"
#include "platform/debug/backtrace.h"
#include "run/sentry/boot.h"
#include "run/vm/guest_machine.h"

static int require(int result, const char *action)
{
	if (result < 0)
		give_up("its init cannot %s: %s", action, strerror(-result));
	return result;
}

// Gives the end to write.
static int open_pipe(int *reading)
{
	int ends[2];
	require((int)host_result(pipe2(ends, O_CLOEXEC)), "make a pipe");
	fcntl(ends[0], F_SETFL, O_NONBLOCK);
	*reading = ends[0];
	return ends[1];
}

static void limit_cgroup(struct cgroup *cgroup, uint64_t memory_limit)
{
	struct limits limits = {0};
	for (size_t i = 0; i < LIMIT_COUNT; i++)
		limits.value[i] = i == LIMIT_MEMORY ? memory_limit : UNLIMITED;
	static char path[] = GUEST_CGROUP;
	*cgroup = (struct cgroup){path, .folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)};
	require(cgroup_set_limits(cgroup, &limits) ? 0 : -ENOTSUP, "limit memory");
}

// Takes on the state of a helper that the caller has executed.
static _Noreturn void become_sentry(const struct guest_terms *terms, int descriptors[HELPER_FD_COUNT])
{
	// First, since init reaps it by its group.
	require((int)host_result(setsid()), "give the Sentry a session");
	descriptors[STDIN_FILENO] = descriptors[STDOUT_FILENO] =
		require((int)host_result(open("/dev/null", O_RDWR | O_CLOEXEC)), "open /dev/null");
	require(host_keep_descriptors(descriptors, HELPER_FD_COUNT), "give the Sentry its descriptors");
	// A change of ids ends dumpability, which stubs need.
	if (prctl(PR_SET_NAME, SENTRY_NAME) < 0 || setresgid(terms->gid, terms->gid, terms->gid) < 0 ||
	    setresuid(terms->uid, terms->uid, terms->uid) < 0 || prctl(PR_SET_DUMPABLE, 1) < 0)
		require(host_error(), "give the Sentry the caller's ids");
	backtrace_do_without_names();
	_exit(sentry_boot());
}

// A copy of this process starts sooner than a program would, and we hold nothing that the Sentry may not
// have. We have one thread so far.
static int fork_sentry(struct guest_sentry *sentry, const struct guest_terms *terms,
		       int descriptors[HELPER_FD_COUNT])
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return host_error();
	sentry->child.control = ends[0];
	descriptors[HELPER_CONTROL_FD] = ends[1];
	struct clone_args how = {.flags = CLONE_INTO_CGROUP,
				 .exit_signal = SIGCHLD,
				 .cgroup = (uint64_t)sentry->cgroup.folder};
	long pid = host_result(syscall(SYS_clone3, &how, sizeof how));
	if (pid < 0)
		return (int)pid;
	if (pid == 0)
		become_sentry(terms, descriptors);
	sentry->pid = sentry->child.pid = (pid_t)pid;
	return child_adopt(&sentry->child);
}

static void *serve_measurements(void *argument)
{
	const struct guest_sentry *sentry = argument;
	fs_measure_serve(sentry->measurements, sentry->pid);
	return NULL;
}

void guest_sentry_start(struct guest_sentry *sentry, const struct guest_terms *terms,
			int descriptors[HELPER_FD_COUNT], const struct buffer *launch)
{
	*sentry = (struct guest_sentry){child_named(SENTRY_NAME), .collection = -1};
	limit_cgroup(&sentry->cgroup, terms->memory_limit);
	sentry->inbox = inbox_create(require((int)host_result(epoll_create1(EPOLL_CLOEXEC)), "watch"));
	require(sentry->inbox ? 0 : -ENOMEM, "take reports");
	descriptors[HELPER_REPORT_FD] =
		require(inbox_connect(sentry->inbox, SENTRY, terms->wishes), "take reports");
	descriptors[HELPER_PEER_FD] = guest_machine_open_port(PORT_FILES);
	if (terms->collects)
		descriptors[HELPER_COLLECTION_FD] = open_pipe(&sentry->collection);
	int ends[2];
	require(wire_connect(ends), "make a socket");
	sentry->measurements = ends[0];
	descriptors[GUEST_MEASURE_FD] = ends[1];
	descriptors[STDERR_FILENO] = open_pipe(&sentry->errors);

	require(fork_sentry(sentry, terms, descriptors), "start the Sentry");
	for (size_t i = 0; i < HELPER_FD_COUNT; i++)
		host_close(&descriptors[i]);
	// One that dies meanwhile is noticed as at any other time.
	int error = helper_send_launch(sentry->child.control, sentry->child.pid, false, true, launch);
	require(error == -EPIPE || error == -ECONNRESET ? 0 : error, "launch the Sentry");
}

void guest_sentry_serve_measurements(struct guest_sentry *sentry)
{
	require(-pthread_create(&(pthread_t){0}, NULL, serve_measurements, sentry), "start a thread");
	sentry->is_measured = true;
}
