// The command line of sentryrun-oci, which is runc's: GLOBAL-OPTIONS COMMAND OPTIONS OPERANDS.
#pragma once

#include "base/failure.h"
#include "base/strings.h"

// Zeroed, nothing is given. The texts point into argv.
struct arguments {
	const char *root, *log, *log_format, *platform;
	bool debug, systemd_cgroup, help, version;

	const char *bundle, *console_socket, *pid_file, *preserve_fds, *format;
	bool detach, keep, all, force, quiet, rootless;
	// Of exec.
	const char *process, *cwd, *user, *cgroup, *apparmor, *process_label;
	struct strings environment, groups, capabilities;
	bool tty, no_new_privileges, ignore_paused;

	char **operands; // ends with NULL
	size_t operand_count;
};

#define GLOBAL_OPTIONS "global"

// Reads the options of `command` from `words`, the first of which is skipped, and leaves the rest as
// operands.
MUST_CHECK int arguments_parse(const char *command, char **words, struct arguments *out,
			       struct failure *failure);
void arguments_describe(const char *command, struct buffer *out);
void arguments_free(struct arguments *arguments);
