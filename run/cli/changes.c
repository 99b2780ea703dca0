#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/log.h"
#include "run/cli/commands.h"
#include "run/helper.h"

int changes_command(const struct invocation *invocation)
{
	if (asks_for_help(invocation->words))
		return help_command(invocation);
	const char *folder = invocation->caller->helper_folder;
	SCOPED_MEM char *program = mem_printf("%s/sr-changes", folder ? folder : "/proc/self/exe");
	// The word before ours is the subcommand's name, which serves as the program's.
	if (program)
		execv(program, invocation->words - 1);
	log_error("cannot start %s: %s; keep the libexec folder beside sentryrun",
		  escaped(program ? program : "sr-changes").text, strerror(errno));
	return EXIT_REFUSED;
}
