#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/variables.h"
#include "run/resolve/defaults.h"

static bool is_inherited(const char *entry)
{
	static const char *const starts[] = {"TERM=", "COLORTERM=", "NO_COLOR=", "LANG=", "LC_", "TZ="};
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (text_starts_with(entry, starts[i]))
			return strchr(entry, '=');
	return false;
}

// Adds one folder of a PATH unless it is not there. A relative one depends on where the workload stands.
static void keep_if_visible(const struct policy *policy, const char *folder, struct buffer *path)
{
	SCOPED_WALK struct walk walk = {0};
	int error = folder[0] == '/' ? walk_view(policy, folder, &walk) : 0;
	if (folder[0] != '/' || (error == 0 && S_ISDIR(walk.mode)))
		buffer_printf(path, "%s:", folder);
	path->failed |= error == -ENOMEM;
}

static int set_path(struct policy *policy, const char *callers)
{
	SCOPED_BUFFER struct buffer path = {0};
	SCOPED_MEM char *folders = mem_strdup(callers ? callers : "");
	if (!folders)
		return -ENOMEM;
	for (char *rest = *folders ? folders : NULL; rest;)
		keep_if_visible(policy, strsep(&rest, ":"), &path);
	if (path.failed)
		return -ENOMEM;
	if (path.length > 0)
		buffer_truncate(&path, path.length - 1);
	return variables_set(&policy->workload.environment, "PATH",
			     path.length ? buffer_text(&path) : FALLBACK_PATH);
}

int environment_build(const struct settings *settings, const struct caller *caller,
		      const struct account *account, struct policy *policy)
{
	struct strings *environment = &policy->workload.environment;
	if (set_path(policy, variables_get(caller->environment, "PATH")) < 0 ||
	    variables_set(environment, "HOME", account->home) < 0 ||
	    variables_set(environment, "USER", account->name) < 0 ||
	    variables_set(environment, "SHELL", account->shell) < 0)
		return -ENOMEM;
	for (char *const *entry = caller->environment; entry && *entry; entry++)
		if (is_inherited(*entry) && variables_put(environment, *entry) < 0)
			return -ENOMEM;
	for (size_t i = 0; i < settings->passed_variables.count; i++) {
		const char *name = settings->passed_variables.items[i];
		const char *value = variables_get(caller->environment, name);
		if (value && variables_set(environment, name, value) < 0)
			return -ENOMEM;
	}
	for (size_t i = 0; i < settings->set_variables.count; i++)
		if (variables_put(environment, settings->set_variables.items[i]) < 0)
			return -ENOMEM;
	return 0;
}
