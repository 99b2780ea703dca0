#include "run/resolve/git_hooks.h"

#include <string.h>

#include "base/alloc.h"
#include "gofer/fs/guard/survey.h"
#include "policy/path.h"
#include "policy/variables.h"
#include "run/changes/protection.h"
#include "run/resolve/file_rules.h"
#include "run/resolve/walk.h"

// A grant of exactly that path lifts the protection, as it does a built-in name's.
static int protect(struct file_policy *files, const char *path)
{
	const struct grant *grant = file_policy_deepest(files, path);
	return grant && strcmp(grant->path, path) == 0 ? 0 : file_rules_add_own(files, path);
}

// In their usual places these files have protected names, unless they are symlinks.
static int add_usual(struct file_policy *files, const char *folder, const char *name, struct strings *out)
{
	SCOPED_MEM char *path = path_clean(folder, name);
	SCOPED_WALK struct walk walk = {0};
	if (!path || walk_host(path, &walk) == -ENOMEM ||
	    (walk.links.count > 0 && protect(files, walk.path) < 0))
		return -ENOMEM;
	return strings_add(out, path);
}

static int add_named(const struct caller *caller, struct file_policy *files, const char *variable,
		     const char *rest, struct strings *out)
{
	const char *named = variables_get(caller->environment, variable);
	if (!named || named[0] != '/')
		return 0;
	SCOPED_MEM char *path = path_clean(named, rest);
	return path && protect(files, path) == 0 ? strings_add(out, path) : -ENOMEM;
}

// The next git may run with other variables, so those add files and take none away.
static int find_settings(const struct caller *caller, struct file_policy *files, struct strings *out)
{
	SCOPED_WALK struct walk home = {0};
	if (walk_host(caller->home, &home) == -ENOMEM || add_usual(files, "/etc", "gitconfig", out) < 0 ||
	    add_usual(files, home.path, ".gitconfig", out) < 0 ||
	    add_usual(files, home.path, ".config/git/config", out) < 0 ||
	    add_named(caller, files, "XDG_CONFIG_HOME", "git/config", out) < 0 ||
	    add_named(caller, files, "GIT_CONFIG_GLOBAL", ".", out) < 0)
		return -ENOMEM;
	return add_named(caller, files, "GIT_CONFIG_SYSTEM", ".", out);
}

static bool guards_git(const struct file_policy *files)
{
	for (const struct grant *grant = files->grants; grant < files->grants + files->count; grant++)
		if (grant->access != GRANT_READ && grant->role != GRANT_UNGUARDED)
			return true;
	return false;
}

int git_hooks_protect(const struct caller *caller, struct file_policy *files, struct failure *failure)
{
	if (!guards_git(files))
		return 0;
	SCOPED_STRINGS struct strings settings = {0};
	int error = find_settings(caller, files, &settings);
	struct file_policy with_home = *files;
	with_home.home = caller->home;
	SCOPED_GUARDS struct guards guards = protection_guards(&with_home);
	if (error == 0)
		error = survey_outside(&guards, &settings, &files->hook_names);
	for (const struct guard *each = guards.first; each && error == 0; each = each->next)
		if (each->kind == GUARD_TARGET || each->kind == GUARD_HOP)
			error = protect(files, each->path);
	return error == -ENFILE ? refuse(failure, "cannot read git's settings: too many files are open")
				: error;
}
