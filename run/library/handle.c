// A run, as the program that asked for it holds it.
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/host.h"
#include "base/pidfd.h"
#include "run/helper/spawn.h"
#include "run/library/request.h"
#include "run/library/sentryrun.h"

static const char lost_result[] =
	"{\"version\":1,\"status\":\"error\",\"exit_code\":125,\"signal\":null,\"limit\":null,"
	"\"error\":{\"code\":\"internal\",\"message\":\"sr-supervisor ended early, so the run was ended "
	"too\"},"
	"\"wall_seconds\":0.0,\"cpu_seconds\":0.0,\"peak_memory_bytes\":0,\"disk_bytes\":0,\"sent_bytes\":0,"
	"\"received_bytes\":0,\"changes\":null,\"platform\":null,\"vm\":null,\"confinement\":null,"
	"\"denials\":[],"
	"\"unsupported\":[],\"limits_met\":[],\"dropped\":{\"denials\":0,\"audit\":0}}";

struct sentryrun {
	int supervisor; // a pidfd
	int control;
	int answer;

	pthread_mutex_t concluding;
	const char *result; // NULL until it has been read
	int status;
	struct buffer answer_bytes;
};

static void release(struct sentryrun *run)
{
	host_close(&run->supervisor);
	host_close(&run->control);
	host_close(&run->answer);
	buffer_free(&run->answer_bytes);
	pthread_mutex_destroy(&run->concluding);
	mem_free(run);
}

// Until it has its request the supervisor does not exit, so its id cannot have gone to another process.
static int start_supervisor(struct sentryrun *run, const char *helper_folder, struct attendant attendant,
			    const int stdio[3], int collection)
{
	SCOPED_FD int host = host_pidfd_open(getpid());
	run->answer = (int)host_result(memfd_create("sentryrun-result", MFD_CLOEXEC));
	if (host < 0 || run->answer < 0)
		return host < 0 ? host : run->answer;
	int descriptors[HELPER_FD_COUNT];
	for (int i = 0; i < HELPER_FD_COUNT; i++)
		descriptors[i] = stdio && i >= HELPER_STDIO_FD && i < HELPER_STDIO_FD + 3
					 ? stdio[i - HELPER_STDIO_FD]
					 : -1;
	descriptors[SUPERVISOR_HOST_FD] = host;
	descriptors[SUPERVISOR_ANSWER_FD] = run->answer;
	descriptors[HELPER_COLLECTION_FD] = collection;

	pid_t pid;
	int error = attendant.start ? attendant.start(attendant.context, descriptors, &pid, &run->control)
				    : spawn_helper(helper_folder, "sr-supervisor", descriptors,
						   SPAWN_IN_OWN_SESSION, &pid, &run->control);
	if (error < 0)
		return error;
	run->supervisor = host_pidfd_open(pid);
	if (run->supervisor >= 0 || run->supervisor == -ESRCH)
		return run->supervisor < 0 ? -ESRCH : 0;
	shutdown(run->control, SHUT_RDWR);
	while (host_result(waitpid(pid, NULL, 0)) == -EINTR)
		continue;
	return run->supervisor;
}

int request_spawn(const char *helper_folder, struct attendant attendant, const struct buffer *request,
		  const int stdio[3], int collection, struct sentryrun **out)
{
	// A closed one's number would otherwise go to a descriptor of ours.
	for (int i = 0; stdio && i < 3; i++)
		if (stdio[i] >= 0 && fcntl(stdio[i], F_GETFD) < 0)
			return -EBADF;
	struct sentryrun *run = request->failed ? NULL : mem_alloc(sizeof(*run));
	if (!run)
		return -ENOMEM;
	*run = (struct sentryrun){-1, -1, -1, .concluding = PTHREAD_MUTEX_INITIALIZER};
	int error = start_supervisor(run, helper_folder, attendant, stdio, collection);
	if (error < 0) {
		release(run);
		return error;
	}
	error = note_send_long(run->control, NOTE_JOB, request);
	if (error < 0)
		sentryrun_free(run);
	else
		*out = run;
	return error;
}

int request_channel(const struct sentryrun *run)
{
	return run->control;
}

bool request_is_unanswered(const struct sentryrun *run)
{
	return run->result == lost_result;
}

int sentryrun_descriptor(const struct sentryrun *run)
{
	return run ? run->supervisor : -EINVAL;
}

// The host may have reaped the supervisor already, so its exit status tells us nothing.
static void conclude(struct sentryrun *run)
{
	siginfo_t ended;
	while (host_result(waitid(P_PIDFD, (id_t)run->supervisor, &ended, WEXITED)) == -EINTR)
		continue;
	struct stat status;
	size_t size = fstat(run->answer, &status) == 0 ? (size_t)status.st_size : 0;
	void *bytes = buffer_extend(&run->answer_bytes, size);
	bool is_read = bytes && pread(run->answer, bytes, size, 0) == (ssize_t)size;
	struct cursor answer = cursor_over(bytes, is_read ? size : 0);
	run->status = cursor_u8(&answer);
	run->result = cursor_string(&answer);
	if (!cursor_finished(&answer)) {
		run->status = EXIT_REFUSED;
		run->result = lost_result;
	}
	host_close(&run->answer);
}

static int await_end(const struct sentryrun *run, int milliseconds)
{
	nanos deadline = deadline_after(milliseconds * MILLISECOND);
	struct pollfd watched = {run->supervisor, POLLIN, 0};
	long ready;
	while ((ready = host_result(poll(&watched, 1, milliseconds))) == -EINTR)
		if (milliseconds > 0)
			milliseconds = (int)(max_i64(deadline - clock_now(), 0) / MILLISECOND);
	return ready == 0 ? -ETIMEDOUT : (int)min_i64(ready, 0);
}

int sentryrun_wait(struct sentryrun *run, int milliseconds)
{
	int error = run ? await_end(run, milliseconds) : -EINVAL;
	if (error < 0)
		return error;
	pthread_mutex_lock(&run->concluding);
	if (!run->result)
		conclude(run);
	pthread_mutex_unlock(&run->concluding);
	return run->status;
}

int sentryrun_kill(struct sentryrun *run, int signal)
{
	if (!run || signal < 1 || signal >= NSIG)
		return -EINVAL;
	int error = note_send(run->control, NOTE_SIGNAL, signal);
	return error == -EPIPE || error == -ECONNRESET ? 0 : error;
}

const char *sentryrun_result(struct sentryrun *run)
{
	return sentryrun_wait(run, 0) < 0 ? NULL : run->result;
}

void sentryrun_free(struct sentryrun *run)
{
	if (!run)
		return;
	// Unlike a close, this is seen even if a fork of the host holds a copy.
	shutdown(run->control, SHUT_RDWR);
	sentryrun_wait(run, -1);
	release(run);
}
