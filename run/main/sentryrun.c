// The command: picks the subcommand.
#include <string.h>

#include "base/log.h"
#include "platform/debug/crash.h"
#include "run/cli/commands.h"
#include "run/helper/helper.h"
#include "run/init/init.h"
#include "run/resolve/caller.h"

// No other first word will ever be a subcommand. Those without a function are reserved.
static const struct {
	const char *name;
	int (*run)(const struct invocation *invocation);
} subcommands[] = {
	{"run", run_command},
	{"policy", policy_command},
	{"help", help_command},
	{"version", version_command},
	{"changes", changes_command},
	{"session", session_command},
	{"batch", batch_command},
	{"doctor", doctor_command},
	{"bench", NULL},
	{"image", NULL},
};

static int dispatch(struct invocation *invocation)
{
	const char *first = invocation->words[0];
	for (size_t i = 0; first && i < ARRAY_SIZE(subcommands); i++) {
		if (strcmp(first, subcommands[i].name) != 0)
			continue;
		invocation->words++;
		if (subcommands[i].run)
			return subcommands[i].run(invocation);
		log_error("the subcommand %s is not available in this version; `sentryrun -- %s` runs a "
			  "program of that name",
			  first, first);
		return EXIT_REFUSED;
	}
	return run_command(invocation);
}

int main(int argc, char **argv)
{
	if (init_claim_machine())
		init_run_machine();
	struct invocation invocation = {.words = argv + (argc > 0), .inheritance = supervisor_inherit()};
	crash_handler_install("sentryrun");
	SCOPED_CALLER struct caller caller = {0};
	if (caller_identify(&caller) < 0) {
		log_error("out of memory");
		return EXIT_REFUSED;
	}
	invocation.caller = &caller;
	return dispatch(&invocation);
}
