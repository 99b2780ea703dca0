#include "run/supervisor/run.h"

#include <signal.h>
#include <sys/wait.h>

#include "policy/flags.h"
#include "run/cli/commands.h"
#include "run/cli/foreground.h"

static int poll_run(void *run)
{
	int stop_signal = run_poll(run);
	return run_has_ended(run) ? -1 : stop_signal;
}

static void send_note(void *run, enum note_kind kind, int value)
{
	sandbox_send(((struct run *)run)->sandbox, kind, value);
}

static void freeze(void *run, bool frozen)
{
	sandbox_freeze(((struct run *)run)->sandbox, frozen);
}

static void run_in_foreground(struct run *run, const struct inheritance *inheritance)
{
	struct failure failure;
	struct foreground foreground;
	if (foreground_open(&foreground, inheritance->parent, &failure) < 0 ||
	    supervisor_become(&run->job.options, &failure) < 0)
		run_end(run, outcome_of_failure("launch", &failure));
	run->job.options.can_suspend = true;
	const int *stdio = inheritance->stdio;
	run_launch(run, (struct lent_descriptors){
				{stdio[0], stdio[1], stdio[2]}, foreground.terminal_channel, -1});

	struct foreground_command command = {run, run->events, poll_run, send_note, freeze};
	if (!run_has_ended(run) && !foreground_follow(&foreground, &command))
		run_end(run, outcome_of_wait_status(W_EXITCODE(0, SIGKILL)));
	run_stop(run);
	foreground_close(&foreground);
}

static int read_command(char *const *command, struct job *job, struct failure *failure)
{
	if (!*command)
		return refuse(failure, "no command to run; try `sentryrun bash` or `sentryrun help`");
	for (; *command; command++)
		if (strings_add(&job->command, *command) < 0)
			return out_of_memory(failure);
	return 0;
}

int run_command(const struct invocation *invocation)
{
	struct failure failure;
	struct run run = {.caller = invocation->caller};
	int flag_words = flags_parse(invocation->words, run.caller, &run.settings, &failure);
	if (flag_words >= 0 && (run.settings.show_help || run.settings.show_version)) {
		int status = run.settings.show_help ? help_command(invocation) : version_command(invocation);
		settings_free(&run.settings);
		return status;
	}
	if (flag_words < 0 || read_command(invocation->words + flag_words, &run.job, &failure) < 0)
		run_end(&run, outcome_of_failure("policy", &failure));

	run_prepare(&run);
	if (!run_has_ended(&run))
		run_in_foreground(&run, &invocation->inheritance);
	run_finish(&run);
	return run.outcome.exit_code;
}
