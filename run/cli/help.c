#include "policy/flags.h"
#include "run/cli/commands.h"
#include "run/version.h"

static const char introduction[] =
	"Usage: sentryrun [run] [OPTIONS] [--] COMMAND [ARG...]\n"
	"       sentryrun policy check FILE\n"
	"       sentryrun policy why [OPTIONS] read|write|connect TARGET\n"
	"       sentryrun policy import FILE\n"
	"       sentryrun changes diff DIR [--json|--stat] | apply DIR [PATH...] | discard DIR\n"
	"       sentryrun session start NAME [OPTIONS] | list | stop NAME\n"
	"       sentryrun session exec NAME [-C DIR] [-e NAME[=VALUE]] -- COMMAND [ARG...]\n"
	"       sentryrun batch FILE|- [-j N] [--resume OUT] [--keep SIZE] [OPTIONS]\n"
	"       sentryrun doctor [--json]\n"
	"       sentryrun help | version\n"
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
	SCOPED_BUFFER struct buffer text = {0};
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
