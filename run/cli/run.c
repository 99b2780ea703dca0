// The plain command: a host program of the library that attends its run.
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "platform/lockdown/privileges.h"
#include "policy/flags.h"
#include "run/cli/commands.h"
#include "run/foreground/foreground.h"
#include "run/library/request.h"
#include "run/library/sentryrun.h"
#include "run/supervisor/service.h"

struct attended {
	struct sentryrun *run;
	int control;
	struct note_reader notes;
};

// A fork costs a fraction of an exec, and keeps the descriptors that flags such as `--audit /dev/fd/3` name.
static int fork_supervisor(const void *context, const int descriptors[HELPER_FD_COUNT], pid_t *pid,
			   int *control)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return host_error();
	SCOPED_FD int our_end = ends[0];
	SCOPED_FD int childs_end = ends[1];
	pid_t host = getpid();
	*pid = (pid_t)host_result(fork());
	if (*pid > 0)
		*control = take_fd(&our_end);
	if (*pid != 0)
		return *pid < 0 ? *pid : 0;

	host_close(&our_end);
	// Unlike the watch on the host, this works even if the supervisor is stopped or stalled.
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != host)
		_exit(EXIT_REFUSED);
	const int *stdio = &descriptors[HELPER_STDIO_FD];
	_exit(service_run((struct service){.control = childs_end,
					   .answer = descriptors[SUPERVISOR_ANSWER_FD],
					   .host = descriptors[SUPERVISOR_HOST_FD],
					   .lent = {{stdio[0], stdio[1], stdio[2]}, -1, -1},
					   .attending = context}));
}

static int poll_run(void *context)
{
	struct attended *attended = context;
	struct note note;
	int got = note_receive(attended->control, &attended->notes, &note, NULL);
	if (got < 0 || (got > 0 && note.kind == NOTE_ENDED))
		return -1;
	return got > 0 && note_tells_of_stop(note) ? note.value : 0;
}

static void send_note(void *context, enum note_kind kind, int value)
{
	struct attended *attended = context;
	if (kind == NOTE_SIGNAL)
		sentryrun_kill(attended->run, value);
	else
		note_send(attended->control, kind, value);
}

// Waits until it is done, or the workload could take input that is meant for the shell.
static void freeze(void *context, bool frozen)
{
	int done[2] = {-1, -1};
	bool can_wait = pipe2(done, O_CLOEXEC) == 0;
	note_send_descriptor(((struct attended *)context)->control, NOTE_FREEZE, frozen, done[1]);
	host_close(&done[1]);
	while (can_wait && host_result(read(done[0], &(char){0}, 1)) == -EINTR)
		continue;
	host_close(&done[0]);
}

static void attend(struct sentryrun *run, pid_t parent)
{
	struct attended attended = {.run = run, .control = request_channel(run)};
	struct note prepared;
	if (note_await(attended.control, &prepared, NULL, 0, NULL) < 0)
		return;
	struct failure failure;
	struct foreground foreground;
	struct foreground_command command = {&attended, attended.control, poll_run, send_note, freeze};
	if (foreground_open(&foreground, parent, &failure) < 0) {
		note_send_short(attended.control, NOTE_TEXT, failure.text, strlen(failure.text));
	} else {
		note_send_descriptor(attended.control, NOTE_DESCRIPTOR, 0, foreground.terminal_channel);
		if (!foreground_follow(&foreground, &command)) {
			sentryrun_kill(run, SIGKILL);
			for (struct note note = {0}; note.kind != NOTE_ENDED;)
				if (note_await(attended.control, &note, NULL, 0, NULL) < 0)
					break;
		}
	}
	foreground_close(&foreground);
	shutdown(attended.control, SHUT_WR);
}

static int spawn(const struct invocation *invocation, size_t flag_count, struct sentryrun **out)
{
	struct sentryrun_policy *policy = sentryrun_policy_new();
	if (!policy)
		return -ENOMEM;
	policy->shows_current_folder = true;
	policy->attendant = (struct attendant){fork_supervisor, invocation->caller};
	int error = privileges_hide_memory();
	for (size_t i = 0; error == 0 && i < flag_count; i++)
		error = strings_add(&policy->flags, invocation->words[i]);
	if (error == 0)
		error = sentryrun_spawn(policy, (const char *const *)invocation->words + flag_count,
					invocation->inheritance.stdio, out);
	sentryrun_policy_free(policy);
	return error;
}

int run_command(const struct invocation *invocation)
{
	struct flag_survey flags = flags_survey(invocation->words);
	if (flags.has_help || flags.has_version)
		return flags.has_help ? help_command(invocation) : version_command(invocation);
	struct sentryrun *run = NULL;
	int error = spawn(invocation, flags.word_count, &run);
	if (error < 0) {
		log_error("cannot start: %s", strerror(-error));
		return EXIT_REFUSED;
	}
	attend(run, invocation->inheritance.parent);
	int status = sentryrun_wait(run, -1);
	if (status < 0 || request_is_unanswered(run))
		log_error("the supervisor ended early, so the run was ended too");
	sentryrun_free(run);
	return status < 0 ? EXIT_REFUSED : status;
}
