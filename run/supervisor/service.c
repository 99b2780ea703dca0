#include "run/supervisor/service.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "run/library/request.h"
#include "run/resolve/caller.h"
#include "run/supervisor/process.h"
#include "run/supervisor/requested.h"

static int read_request(int control, struct request *out)
{
	struct note note;
	SCOPED_BUFFER struct buffer body = {0};
	int error = note_await(control, &note, &body, SIZE_MAX, NULL);
	struct cursor cursor = cursor_over(body.data, body.length);
	return error < 0 ? error : request_decode(&cursor, out);
}

static void kill_run(struct run *run)
{
	run_end(run, outcome_of_wait_status(W_EXITCODE(0, SIGKILL)));
}

// So far this process has shared the host's job control, since reading a policy can wait for
// the terminal or a pipe. From here on it hears of signals from the host alone.
static void part_from_host(struct service *service, struct run *run)
{
	struct note note;
	SCOPED_BUFFER struct buffer refusal = {0};
	supervisor_block_passed_signals(&(sigset_t){0});
	setsid();
	note_send(service->control, NOTE_PREPARED, 0);
	if (note_await(service->control, &note, &refusal, NOTE_SHORT_BODY, &service->lent.terminal_channel) <
	    0) {
		kill_run(run);
	} else if (note.kind == NOTE_TEXT) {
		struct failure failure;
		failure_set(&failure, "%s", buffer_text(&refusal));
		run_end(run, outcome_of_failure("launch", &failure));
	}
	run->job.options.can_suspend = true;
}

static void let_go_of_lent(struct service *service)
{
	struct lent_descriptors *lent = &service->lent;
	host_close(&lent->collection);
	host_close(&lent->terminal_channel);
	for (int i = 0; i < 3; i++) {
		if (!service->attending)
			host_close(&lent->stdio[i]);
		else if (i != STDERR_FILENO)
			supervisor_let_go(i);
	}
}

// Takes one note.
static void obey(const struct service *service, struct run *run, struct note_reader *reader)
{
	struct note note;
	SCOPED_FD int done = -1;
	int got = note_receive(service->control, reader, &note, &done);
	if (got < 0 || (got > 0 && note.kind == NOTE_SIGNAL && note.value == SIGKILL))
		kill_run(run);
	else if (got > 0 && note.kind == NOTE_FREEZE)
		oversight_suspend(run, note.value);
	else if (got > 0)
		sandbox_send(run->sandbox, note.kind, note.value);
}

// The control channel alone would not tell of the host's death, since a fork of the host may hold it open.
static void supervise(const struct service *service, struct run *run)
{
	struct note_reader reader = {0};
	while (!run_has_ended(run)) {
		struct pollfd watched[] = {
			{run->events, POLLIN, 0}, {service->control, POLLIN, 0}, {service->host, POLLIN, 0}};
		poll(watched, ARRAY_SIZE(watched), -1);
		int stop_signal = watched[0].revents ? run_poll(run) : 0;
		if (stop_signal > 0 && service->attending)
			note_send(service->control, NOTE_STOPPED, stop_signal);
		if (watched[2].revents)
			kill_run(run);
		if (watched[1].revents)
			obey(service, run, &reader);
	}
}

// Our last words must not go to a terminal that the workload has left raw. The host hangs up once it has
// put that right.
static void await_terminal(const struct service *service)
{
	note_send_patiently(service->control, NOTE_ENDED, 0);
	for (struct note note; note_await(service->control, &note, NULL, 0, NULL) == 0;)
		continue;
}

static int answer(int fd, int status, struct buffer *result)
{
	SCOPED_BUFFER struct buffer bytes = {0};
	buffer_truncate(result, strcspn(buffer_text(result), "\n"));
	buffer_add_u8(&bytes, (uint8_t)status);
	buffer_add_string(&bytes, buffer_text(result));
	return result->failed || bytes.failed ? -ENOMEM : host_write_all(fd, bytes.data, bytes.length);
}

static void read_settings(struct run *run, const struct sentryrun_policy *policy)
{
	struct failure failure;
	int error = requested_policy_read(policy, run->caller, &run->settings, &failure);
	if (error == 0 && run->job.command.count == 0)
		error = refuse(&failure, "no command to run; try `sentryrun bash` or `sentryrun help`");
	if (error < 0)
		run_end(run, outcome_of_failure("policy", &failure));
}

int service_run(struct service service)
{
	static struct request request;
	static struct caller caller;
	if (read_request(service.control, &request) < 0)
		return EXIT_REFUSED;
	environ = request.environment.items;
	if (!service.attending && caller_identify(&caller) < 0)
		return EXIT_REFUSED;

	// A result costs measurements and records, which an attending host has no use for.
	SCOPED_BUFFER struct buffer result = {0};
	struct run run = {.caller = service.attending ? service.attending : &caller,
			  .job = request.job,
			  .result = service.attending ? NULL : &result};
	read_settings(&run, &request.policy);
	if (!service.attending && requested_policy_is_verbose(&run.settings))
		dup2(service.lent.stdio[STDERR_FILENO], STDERR_FILENO);
	run_prepare(&run);
	if (service.attending && !run_has_ended(&run))
		part_from_host(&service, &run);
	struct failure failure;
	if (supervisor_become(&run.job.options, &failure) < 0)
		run_end(&run, outcome_of_failure("launch", &failure));
	bool has_terminal = service.lent.terminal_channel >= 0;
	run_launch(&run, service.lent);
	let_go_of_lent(&service);
	supervise(&service, &run);
	run_stop(&run);
	if (has_terminal)
		await_terminal(&service);
	run_finish(&run);
	return answer(service.answer, run.outcome.exit_code, &result) < 0 ? EXIT_REFUSED : 0;
}
