#include "run/oci/arguments.h"

#include <stdio.h>
#include <string.h>

#include "base/escape.h"

enum option_kind {
	OPTION_SWITCH,
	OPTION_TEXT,
	OPTION_LIST,
	OPTION_MOOT, // engines pass it, and it changes nothing for a sandbox
};

struct option {
	const char *commands; // each between spaces; NULL for all
	const char *name;
	char letter;
	const char *argument; // NULL if it takes none
	enum option_kind kind;
	size_t offset;
	const char *help;
};

#define SWITCH(member) NULL, OPTION_SWITCH, offsetof(struct arguments, member)
#define TEXT(argument, member) argument, OPTION_TEXT, offsetof(struct arguments, member)
#define LIST(argument, member) argument, OPTION_LIST, offsetof(struct arguments, member)
#define MOOT(argument) argument, OPTION_MOOT, 0, NULL
#define GLOBAL " " GLOBAL_OPTIONS " "

// clang-format off
static const struct option options[] = {
	{GLOBAL, "root", 0, TEXT("DIR", root), "keep the containers' state here (default: /run/sentryrun-oci)"},
	{GLOBAL, "log", 0, TEXT("FILE", log), "add errors and warnings to this file"},
	{GLOBAL, "log-format", 0, TEXT("text|json", log_format), "the format of that"},
	{GLOBAL, "debug", 0, SWITCH(debug), "without --log, print warnings on stderr"},
	{GLOBAL, "systemd-cgroup", 0, SWITCH(systemd_cgroup), "read cgroupsPath as SLICE:PREFIX:NAME"},
	{GLOBAL, "platform", 0, TEXT("seccomp|ptrace", platform), "how syscalls are trapped"},
	{GLOBAL, "rootless", 0, MOOT("true|false|auto")},
	{GLOBAL, "criu", 0, MOOT("PATH")},
	{GLOBAL, "version", 'v', SWITCH(version), "print the version"},
	{" create run spec ", "bundle", 'b', TEXT("DIR", bundle), "the bundle (default: the current folder)"},
	{" create run exec ", "console-socket", 0, TEXT("PATH", console_socket), "send the terminal's master here"},
	{" create run exec ", "pid-file", 0, TEXT("FILE", pid_file), "write the host's id for the process here"},
	{" create run exec ", "preserve-fds", 0, TEXT("0", preserve_fds), NULL},
	{" create run ", "no-pivot", 0, MOOT(NULL)},
	{" create run ", "no-new-keyring", 0, MOOT(NULL)},
	{" run exec ", "no-subreaper", 0, MOOT(NULL)},
	{" run exec ", "detach", 'd', SWITCH(detach), "do not wait for the process"},
	{" run ", "keep", 0, SWITCH(keep), "do not delete the container when it ends"},
	{" exec ", "process", 'p', TEXT("FILE", process), "read the whole process from this JSON file"},
	{" exec ", "cwd", 0, TEXT("DIR", cwd), "start in this folder"},
	{" exec ", "env", 'e', LIST("NAME=VALUE", environment), "set a variable"},
	{" exec ", "tty", 't', SWITCH(tty), "give it a terminal"},
	{" exec ", "user", 'u', TEXT("UID[:GID]", user), "run as this user"},
	{" exec ", "additional-gids", 'g', LIST("GID", groups), "add a group"},
	{" exec ", "cap", 'c', LIST("CAP_NAME", capabilities), "add a capability"},
	{" exec ", "no-new-privs", 0, SWITCH(no_new_privileges), "let it gain no privilege by executing"},
	{" exec ", "ignore-paused", 0, SWITCH(ignore_paused), "in a paused container, wait until it resumes"},
	{" exec ", "cgroup", 0, TEXT("PATH", cgroup), NULL},
	{" exec ", "apparmor", 0, TEXT("PROFILE", apparmor), NULL},
	{" exec ", "process-label", 0, TEXT("LABEL", process_label), NULL},
	{" kill ", "all", 'a', SWITCH(all), "signal every process"},
	{" delete ", "force", 'f', SWITCH(force), "kill it if it runs, and remove whatever there is of it"},
	{" list ps ", "format", 'f', TEXT("table|json", format), "how to print"},
	{" list ", "quiet", 'q', SWITCH(quiet), "print the ids alone"},
	{" spec ", "rootless", 0, SWITCH(rootless), "for a user who is not root"},
	{NULL, "help", 'h', SWITCH(help), "print this help"},
};
// clang-format on

static bool belongs_to(const struct option *option, const char *command)
{
	char word[32];
	snprintf(word, sizeof word, " %s ", command);
	return !option->commands || strstr(option->commands, word);
}

static const struct option *find(const char *command, const char *name, size_t length)
{
	for (const struct option *option = options; option < options + ARRAY_SIZE(options); option++) {
		bool is_named =
			length == 1 ? option->letter == name[0]
				    : strlen(option->name) == length && !strncmp(option->name, name, length);
		if (is_named && belongs_to(option, command))
			return option;
	}
	return NULL;
}

static int store(const struct option *option, const char *value, struct arguments *out,
		 struct failure *failure)
{
	void *member = (char *)out + option->offset;
	if (option->kind == OPTION_LIST)
		return strings_add(member, value) < 0 ? out_of_memory(failure) : 0;
	if (option->kind == OPTION_TEXT)
		*(const char **)member = *value ? value : NULL;
	if (option->kind != OPTION_SWITCH)
		return 0;
	if (strcmp(value, "true") != 0 && strcmp(value, "false") != 0)
		return refuse(failure, "--%s: \"%s\" is neither true nor false", option->name,
			      escaped(value).text);
	*(bool *)member = value[0] == 't';
	return 0;
}

// As Go reads them, which getopt cannot: one dash or two, never abbreviated, and a switch takes =true or
// =false.
static int parse_option(const char *command, char ***words, struct arguments *out, struct failure *failure)
{
	const char *word = *(*words)++, *name = word + (word[1] == '-' ? 2 : 1);
	size_t length = strcspn(name, "=");
	const struct option *option = find(command, name, length);
	if (!option)
		return refuse(failure, "unknown option %s; try --help", escaped(word).text);
	if (name[length] || !option->argument)
		return store(option, name[length] ? name + length + 1 : "true", out, failure);
	if (!**words)
		return refuse(failure, "--%s needs a value: %s", option->name, option->argument);
	return store(option, *(*words)++, out, failure);
}

// Options may follow an operand, unless what follows is another program's command line.
int arguments_parse(const char *command, char **words, struct arguments *out, struct failure *failure)
{
	bool may_mix = strcmp(command, GLOBAL_OPTIONS) != 0 && strcmp(command, "exec") != 0 &&
		       strcmp(command, "ps") != 0;
	bool reads_options = true;
	char **kept = out->operands = ++words;
	while (*words) {
		if (reads_options && strcmp(*words, "--") == 0) {
			reads_options = false;
			words++;
		} else if (!reads_options || (*words)[0] != '-' || !(*words)[1]) {
			*kept++ = *words++;
			reads_options &= may_mix;
		} else if (parse_option(command, &words, out, failure) < 0) {
			return -EINVAL;
		}
	}
	*kept = NULL;
	out->operand_count = (size_t)(kept - out->operands);
	if (out->preserve_fds && strcmp(out->preserve_fds, "0") != 0)
		return refuse(failure,
			      "--preserve-fds: only stdin, stdout and stderr can be passed into a sandbox");
	if (out->cgroup)
		return refuse(failure, "--cgroup: a sandbox's processes are all in one cgroup");
	if (out->format && strcmp(out->format, "table") != 0 && strcmp(out->format, "json") != 0)
		return refuse(failure, "--format: \"%s\" is neither table nor json",
			      escaped(out->format).text);
	if (out->platform && strcmp(out->platform, "seccomp") != 0 && strcmp(out->platform, "ptrace") != 0)
		return refuse(failure, "--platform: \"%s\" is neither seccomp nor ptrace",
			      escaped(out->platform).text);
	return 0;
}

void arguments_describe(const char *command, struct buffer *out)
{
	for (const struct option *option = options; option < options + ARRAY_SIZE(options); option++) {
		if (!option->help || !belongs_to(option, command))
			continue;
		char letter[] = {'-', option->letter, ',', '\0'}, usage[48];
		snprintf(usage, sizeof usage, "%3s --%s %s", option->letter ? letter : "", option->name,
			 option->argument ? option->argument : "");
		buffer_printf(out, "  %-31s %s\n", usage, option->help);
	}
}

void arguments_free(struct arguments *arguments)
{
	strings_free(&arguments->environment);
	strings_free(&arguments->groups);
	strings_free(&arguments->capabilities);
}
