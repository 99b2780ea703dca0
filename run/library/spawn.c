// Starting a run from the shared library, which finds its programs beside itself.
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "run/library/request.h"
#include "run/library/sentryrun.h"
#include "run/version.h"

static char helper_folder[PATH_MAX + sizeof("/libexec")];

// At load time, because the library may have been named relative to a folder that the host later leaves.
__attribute__((constructor)) static void find_helper_folder(void)
{
	Dl_info library;
	char path[PATH_MAX];
	if (!dladdr(helper_folder, &library) || !realpath(library.dli_fname, path))
		return;
	*strrchr(path, '/') = '\0';
	snprintf(helper_folder, sizeof(helper_folder), "%s/libexec", path);
}

const char *sentryrun_version(void)
{
	return SENTRYRUN_VERSION;
}

int sentryrun_spawn(const struct sentryrun_policy *policy, const char *const command[], const int stdio[3],
		    struct sentryrun **out)
{
	if (!policy || !command || !out)
		return -EINVAL;
	// For the command, a run with nothing to run is refused with a result, as a wrong policy is.
	bool is_attended = policy->attendant.start;
	if (!command[0] && !is_attended)
		return -EINVAL;
	if (!helper_folder[0] && !is_attended)
		return -ENOENT;
	struct job job = {.command = {.items = (char **)command}};
	while (command[job.command.count])
		job.command.count++;
	SCOPED_BUFFER struct buffer request = {0};
	request_encode(policy, &job, &request);
	return request_spawn(helper_folder, policy->attendant, &request, stdio, -1, out);
}
