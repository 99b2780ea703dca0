// The OCI runtime, which container engines run as they do runc.
#include <signal.h>
#include <string.h>

#include "base/escape.h"
#include "platform/debug/crash.h"
#include "run/oci/commands.h"
#include "run/oci/journal.h"
#include "run/supervisor/process.h"
#include "run/version.h"

#define EXIT_FAILED 1
// So that it is not taken for the command's own failure.
#define EXIT_EXEC_FAILED 255
#define ANY SIZE_MAX

// One without a function is runc's alone, and its summary says why.
static const struct command {
	const char *name;
	oci_command *run;
	const char *summary, *operands;
	size_t least, most;
} commands[] = {
	{"create", oci_create, "make a container from a bundle, ready to start", "ID", 1, 1},
	{"start", oci_start, "run the program of a created container", "ID", 1, 1},
	{"run", oci_run, "create, start, wait for and delete a container", "ID", 1, 1},
	{"exec", oci_exec, "run another process in a container", "ID [COMMAND [ARG...]]", 1, ANY},
	{"kill", oci_kill, "send a signal, by default SIGTERM", "ID [SIGNAL]", 1, 2},
	{"pause", oci_pause, "freeze a container", "ID", 1, 1},
	{"resume", oci_resume, "let a paused container go on", "ID", 1, 1},
	{"delete", oci_delete, "remove a container that has stopped", "ID", 1, 1},
	{"state", oci_state, "print a container's state as JSON", "ID", 1, 1},
	{"list", oci_list, "list the containers", "", 0, 0},
	{"ps", oci_ps, "list the host's processes that make up a container", "ID [PS-OPTION...]", 1, ANY},
	{"spec", oci_spec, "write a config.json to start from", "", 0, 0},
	{"features", oci_features, "print what a config.json may hold", "", 0, 0},
	{"update", .summary = "a sandbox's limits are fixed when it is created"},
	{"events", .summary = "engines read a container's use from its cgroup"},
	{"checkpoint", .summary = "a sandbox cannot be saved"},
	{"restore", .summary = "a sandbox cannot be saved"},
};

static int print_help(const struct command *command, struct failure *failure)
{
	SCOPED_BUFFER struct buffer text = {0};
	if (command) {
		buffer_printf(&text, "Usage: sentryrun-oci %s [OPTIONS] %s\n\nTo %s.\n", command->name,
			      command->operands, command->summary);
	} else {
		buffer_add_text(&text, "Usage: sentryrun-oci [OPTIONS] COMMAND [OPTIONS] ...\n\n"
				       "Runs OCI containers in sentryrun's sandbox.\n\nCommands:\n");
		for (size_t i = 0; i < ARRAY_SIZE(commands) && commands[i].run; i++)
			buffer_printf(&text, "  %-10s %s\n", commands[i].name, commands[i].summary);
	}
	buffer_add_text(&text, "\nOptions:\n");
	arguments_describe(command ? command->name : GLOBAL_OPTIONS, &text);
	return print_text(&text, failure);
}

static int print_version(struct failure *failure)
{
	SCOPED_BUFFER struct buffer text = {0};
	buffer_add_text(&text, "sentryrun-oci version " SENTRYRUN_VERSION "\nspec: " OCI_VERSION "\n");
	return print_text(&text, failure);
}

static const struct command *find_command(const char *name, struct failure *failure)
{
	for (const struct command *command = commands; command < commands + ARRAY_SIZE(commands); command++) {
		if (strcmp(command->name, name) != 0)
			continue;
		failure_set(failure, "%s is not supported: %s", name, command->summary);
		return command->run ? command : NULL;
	}
	failure_set(failure, "unknown command \"%s\"; try --help", escaped(name).text);
	return NULL;
}

static int dispatch(struct arguments *arguments, int *failure_status, struct failure *failure)
{
	const char *name = arguments->operands[0];
	if (arguments->version)
		return print_version(failure);
	if (arguments->help || (name && strcmp(name, "help") == 0))
		return print_help(NULL, failure);
	if (!name)
		return refuse(failure, "no command; try --help");
	const struct command *command = find_command(name, failure);
	if (!command)
		return -EINVAL;
	*failure_status = command->run == oci_exec ? EXIT_EXEC_FAILED : EXIT_FAILED;
	if (arguments_parse(name, arguments->operands, arguments, failure) < 0)
		return -EINVAL;
	if (arguments->help)
		return print_help(command, failure);
	if (arguments->operand_count < command->least || arguments->operand_count > command->most)
		return refuse(failure, "usage: sentryrun-oci %s [OPTIONS] %s", name, command->operands);
	return command->run(arguments, failure);
}

int main(int argc, char **argv)
{
	supervisor_inherit();
	crash_handler_install("sentryrun-oci");
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	struct failure failure;
	struct arguments arguments = {0};
	int failure_status = EXIT_FAILED;
	int status = argc > 0 ? arguments_parse(GLOBAL_OPTIONS, argv, &arguments, &failure)
			      : refuse(&failure, "no command; try --help");
	if (journal_open(arguments.log, arguments.log_format, arguments.debug, &failure) < 0)
		status = -EINVAL;
	if (status == 0)
		status = dispatch(&arguments, &failure_status, &failure);
	if (status < 0)
		journal_error(failure.text);
	arguments_free(&arguments);
	return status < 0 ? failure_status : status;
}
