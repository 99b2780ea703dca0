#include <string.h>

#include "policy/flags.h"
#include "run/cli/commands.h"
#include "run/version.h"

const char *const usage_lines[] = {
	"[run] [OPTIONS] [--] COMMAND [ARG...]",
	"policy check FILE",
	"policy why [OPTIONS] read|write|connect TARGET",
	"policy import FILE",
	"policy schema",
	"changes diff DIR [--json|--stat]",
	"changes apply DIR [PATH...]",
	"changes discard DIR",
	"session start NAME [OPTIONS]",
	"session exec NAME [-C DIR] [-e NAME[=VALUE]] -- COMMAND [ARG...]",
	"session list",
	"session stop NAME",
	"batch FILE|- [-j N] [--resume OUT] [--keep SIZE] [OPTIONS]",
	"doctor [--json]",
	"help",
	"version",
	NULL,
};

static const char introduction[] =
	"\n"
	"Runs COMMAND on a kernel of its own. By default it can read the host's programs and\n"
	"the current folder, writes only to private folders that vanish, and has no network.\n"
	"\n"
	"  sentryrun python3 script.py\n"
	"  sentryrun --write . --allow pkg.example.com -- npm install\n"
	"\n"
	"Options:\n";

static const char conclusion[] =
	"\n"
	"Exit status: the command's own, or 128 + its signal; 124 if it ran out of time; 137\n"
	"at the limit on memory or output, or under --on-deny; 125 if sentryrun failed or\n"
	"refused; 126 if the command cannot be run; 127 if it was not found.\n";

int help_command(const struct invocation *invocation)
{
	if (invocation->words[0] && strcmp(invocation->words[0], "--complete") == 0)
		return complete_words(invocation->caller, invocation->words + 1);
	SCOPED_BUFFER struct buffer text = {0};
	for (size_t i = 0; usage_lines[i]; i++)
		buffer_printf(&text, "%-6s sentryrun %s\n", i ? "" : "Usage:", usage_lines[i]);
	buffer_add_text(&text, introduction);
	flags_describe(&text);
	buffer_add_text(&text, conclusion);
	return print_result(&text, 0);
}

int version_command(const struct invocation *invocation)
{
	SCOPED_BUFFER struct buffer text = {0};
	buffer_add_text(&text, "sentryrun " SENTRYRUN_VERSION "\n");
	return print_result(&text, 0);
}
