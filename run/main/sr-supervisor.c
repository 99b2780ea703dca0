// Supervises one sandbox on behalf of a program that uses the library, as the command does for itself.
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "platform/debug/crash.h"
#include "run/library/request.h"
#include "run/resolve/caller.h"
#include "run/supervisor/process.h"
#include "run/supervisor/requested.h"

// Before anything is opened, which would take the number of a descriptor that was not given.
static struct lent_descriptors take_descriptors(void)
{
	supervisor_let_go(STDERR_FILENO);
	struct lent_descriptors lent = {.terminal_channel = -1};
	lent.collection = fcntl(HELPER_COLLECTION_FD, F_GETFD) < 0 ? -1 : HELPER_COLLECTION_FD;
	for (int i = 0; i < 3; i++) {
		lent.stdio[i] = HELPER_STDIO_FD + i;
		if (fcntl(lent.stdio[i], F_GETFD) < 0)
			supervisor_let_go(lent.stdio[i]);
	}
	return lent;
}

static int read_request(struct request *out)
{
	struct note note;
	SCOPED_BUFFER struct buffer body = {0};
	int error = note_await(HELPER_CONTROL_FD, &note, &body, SIZE_MAX, NULL);
	struct cursor cursor = cursor_over(body.data, body.length);
	return error < 0 ? error : request_decode(&cursor, out);
}

// False if the host has let go of the run, or wants it killed.
static bool pass_signals(struct run *run, struct note_reader *reader)
{
	struct note note;
	int got;
	while ((got = note_receive(HELPER_CONTROL_FD, reader, &note, NULL)) > 0 && note.value != SIGKILL)
		sandbox_send(run->sandbox, NOTE_SIGNAL, note.value);
	return got == 0;
}

// The control channel alone would not tell of the host's death, since a fork of the host may hold it open.
static void supervise(struct run *run)
{
	struct note_reader reader = {0};
	while (!run_has_ended(run)) {
		struct pollfd watched[] = {{run->events, POLLIN, 0},
					   {HELPER_CONTROL_FD, POLLIN, 0},
					   {SUPERVISOR_HOST_FD, POLLIN, 0}};
		poll(watched, ARRAY_SIZE(watched), -1);
		if (watched[0].revents)
			run_poll(run);
		if (watched[2].revents || (watched[1].revents && !pass_signals(run, &reader)))
			run_end(run, outcome_of_wait_status(W_EXITCODE(0, SIGKILL)));
	}
}

static int answer(int status, struct buffer *result)
{
	SCOPED_BUFFER struct buffer bytes = {0};
	buffer_truncate(result, strcspn(buffer_text(result), "\n"));
	buffer_add_u8(&bytes, (uint8_t)status);
	buffer_add_string(&bytes, buffer_text(result));
	return result->failed || bytes.failed
		       ? -ENOMEM
		       : host_write_all(SUPERVISOR_ANSWER_FD, bytes.data, bytes.length);
}

int main(void)
{
	if (fcntl(SUPERVISOR_ANSWER_FD, F_GETFD) < 0) {
		log_error("sr-supervisor is started by libsentryrun, not by hand");
		return EXIT_REFUSED;
	}
	struct lent_descriptors lent = take_descriptors();
	crash_handler_install("sr-supervisor");
	static struct request request;
	static struct caller caller;
	if (read_request(&request) < 0)
		return EXIT_REFUSED;
	environ = request.environment.items;
	if (caller_identify(&caller) < 0)
		return EXIT_REFUSED;

	SCOPED_BUFFER struct buffer result = {0};
	struct run run = {.caller = &caller, .job = request.job, .result = &result};
	struct failure failure;
	if (requested_policy_read(&request.policy, &caller, &run.settings, &failure) < 0)
		run_end(&run, outcome_of_failure("policy", &failure));
	if (requested_policy_is_verbose(&run.settings))
		dup2(lent.stdio[STDERR_FILENO], STDERR_FILENO);
	run_prepare(&run);
	if (supervisor_become(&run.job.options, &failure) < 0)
		run_end(&run, outcome_of_failure("launch", &failure));
	run_launch(&run, lent);
	for (int i = 0; i < 3; i++)
		host_close(&lent.stdio[i]);
	host_close(&lent.collection);
	supervise(&run);
	run_finish(&run);
	return answer(run.outcome.exit_code, &result) < 0 ? EXIT_REFUSED : 0;
}
