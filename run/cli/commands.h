// The subcommands of sentryrun. Each takes the words after its name, and gives the exit status.
#pragma once

#include "policy/settings.h"
#include "run/supervisor/process.h"

struct invocation {
	char *const *words; // ends with NULL
	const struct caller *caller;
	struct inheritance inheritance;
};

int run_command(const struct invocation *invocation);
int policy_command(const struct invocation *invocation);
int changes_command(const struct invocation *invocation);
int session_command(const struct invocation *invocation);
int batch_command(const struct invocation *invocation);
int doctor_command(const struct invocation *invocation);
int help_command(const struct invocation *invocation);
int version_command(const struct invocation *invocation);

// What may follow "sentryrun", up to a NULL. The help prints these, and completion follows them.
extern const char *const usage_lines[];
int complete_words(const struct caller *caller, char *const *words);

bool asks_for_help(char *const *words);
// Logs the failure, unless it is empty, and gives the status for a refusal.
int report_failure(const struct failure *failure);
// Writes to stdout, and gives `status` unless that fails.
int print_result(const struct buffer *text, int status);
