#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/log.h"
#include "run/cli/commands.h"
#include "run/helper/helper.h"

int changes_command(const struct invocation *invocation)
{
	if (asks_for_help(invocation->words))
		return help_command(invocation);
	const char *folder = invocation->caller->helper_folder;
	SCOPED_MEM char *program = mem_printf("%s/sr-changes", folder ? folder : "/proc/self/exe");
	// The word before ours is the subcommand's name, which serves as the program's.
	if (program)
		execv(program, invocation->words - 1);
	int error = errno;
	bool is_static = getauxval(AT_BASE) == 0;
	if (is_static && error == ENOENT)
		log_error("the static build has no `changes`, which needs libgit2; review the change folder "
			  "with "
			  "the ordinary build");
	else
		log_error("cannot start %s: %s; keep the libexec folder beside sentryrun",
			  escaped(program ? program : "sr-changes").text, strerror(error));
	return EXIT_REFUSED;
}
