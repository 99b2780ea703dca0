#include <string.h>
#include <sys/wait.h>

#include "base/escape.h"
#include "base/log.h"
#include "policy/flags.h"
#include "run/cli/commands.h"
#include "run/resolve/command.h"
#include "run/resolve/resolve.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNALED 128

static int report_not_started(const char *name, int error, const struct command_check *check)
{
	if (error != ENOENT)
		log_error("cannot run %s: %s", escaped(name).text, strerror(error));
	else if (check->is_visible)
		log_error(
			"cannot run %s: its interpreter was not found in the sandbox; grant that with --read",
			escaped(name).text);
	else
		log_error("%s: command not found%s%s", escaped(name).text,
			  check->remark.length ? " in the sandbox: " : "", buffer_text(&check->remark));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static void notice_loopback_rules(const struct network_policy *network)
{
	for (size_t i = 0; i < network->allow_count; i++) {
		if (!host_rule_is_loopback(&network->allow[i]))
			continue;
		log_notice("allowing the loopback does nothing, since inside it is the sandbox's own; for "
			   "the host's, "
			   "use --add-host NAME=127.0.0.1 --allow NAME:PORT");
		return;
	}
}

static int run_job(const struct invocation *invocation, const struct settings *settings,
		   const struct policy *policy, const char *name, struct job *job)
{
	struct command_check check = {0};
	command_check(name, settings, invocation->caller, policy, &check);
	if (check.is_visible && check.remark.length)
		log_notice("%s", buffer_text(&check.remark));

	notice_loopback_rules(&policy->network);

	struct failure failure = {0};
	struct sandbox_event end =
		foreground_run(&invocation->inheritance, policy, job, settings->quiet, &failure);
	int status;
	if (end.state == SANDBOX_ENDED)
		status =
			WIFSIGNALED(end.value) ? EXIT_SIGNALED + WTERMSIG(end.value) : WEXITSTATUS(end.value);
	else if (end.state == SANDBOX_NOT_STARTED)
		status = report_not_started(name, end.value, &check);
	else
		status = report_failure(&failure);
	buffer_free(&check.remark);
	return status;
}

static int describe_job(char *const *command, const struct settings *settings, struct job *job,
			struct failure *failure)
{
	if (!*command)
		return refuse(failure, "no command to run; try `sentryrun bash` or `sentryrun help`");
	for (; *command; command++)
		if (strings_add(&job->command, *command) < 0)
			return out_of_memory(failure);
	job->options.trace = settings->trace;
	job->options.stats = settings->stats;
	if (settings->use_ptrace || settings->use_seccomp)
		job->options.platform = settings->use_ptrace ? PLATFORM_PTRACE : PLATFORM_SECCOMP;
	return 0;
}

int run_command(const struct invocation *invocation)
{
	struct failure failure;
	SCOPED_SETTINGS struct settings settings = {0};
	int flag_words = flags_parse(invocation->words, invocation->caller, &settings, &failure);
	if (flag_words < 0)
		return report_failure(&failure);
	if (settings.show_help || settings.show_version)
		return settings.show_help ? help_command(invocation) : version_command(invocation);
	log_set_quiet(settings.quiet);

	SCOPED_POLICY struct policy policy = {0};
	struct job job = {0};
	char *const *command = invocation->words + flag_words;
	int error = describe_job(command, &settings, &job, &failure);
	if (error == 0)
		error = policy_resolve(&settings, invocation->caller, &policy, &failure);
	int status = error < 0 ? report_failure(&failure)
			       : run_job(invocation, &settings, &policy, command[0], &job);
	strings_free(&job.command);
	return status;
}
