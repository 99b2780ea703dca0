#include "run/vm/guest_sentry.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "gofer/fs/measure.h"
#include "gofer/wire/frame.h"
#include "platform/vm/image.h"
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

// It inherits our stderr and our ids, so those are changed for the moment.
static int spawn_as_caller(struct child *child, const struct guest_terms *terms, const int *descriptors,
			   int errors)
{
	SCOPED_FD int console = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	int error = 0;
	if (dup2(errors, STDERR_FILENO) < 0 || setresgid(terms->gid, terms->gid, 0) < 0 ||
	    setresuid(terms->uid, terms->uid, 0) < 0)
		error = host_error();
	if (error == 0)
		error = child_start(child, "", descriptors);
	if (setresuid(0, 0, 0) < 0 || setresgid(0, 0, 0) < 0 || dup2(console, STDERR_FILENO) < 0)
		error = host_error();
	return error;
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
	*sentry = (struct guest_sentry){child_named(GUEST_SENTRY), .collection = -1};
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
	SCOPED_FD int errors = open_pipe(&sentry->errors);

	require(spawn_as_caller(&sentry->child, terms, descriptors, errors), "start the Sentry");
	for (size_t i = 0; i < HELPER_FD_COUNT; i++)
		host_close(&descriptors[i]);
	require(cgroup_admit(&sentry->cgroup, sentry->child.pid), "limit the Sentry's memory");
	// One that dies meanwhile is noticed as at any other time.
	int error = helper_send_launch(sentry->child.control, sentry->child.pid, false, true, launch);
	require(error == -EPIPE || error == -ECONNRESET ? 0 : error, "launch the Sentry");
	sentry->pid = sentry->child.pid;
}

void guest_sentry_serve_measurements(struct guest_sentry *sentry)
{
	require(-pthread_create(&(pthread_t){0}, NULL, serve_measurements, sentry), "start a thread");
	sentry->is_measured = true;
}
