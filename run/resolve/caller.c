#include "run/resolve/caller.h"

#include <limits.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "policy/path.h"
#include "policy/variables.h"
#include "run/helper/child.h"
#include "run/resolve/defaults.h"

// It will stand in a line of /etc/passwd.
static bool is_usable_name(const char *name)
{
	return name && *name && strlen(name) < LOGIN_NAME_MAX && !strpbrk(name, ":\n /");
}

static bool is_absolute(const char *path)
{
	return path && path[0] == '/';
}

int caller_identify(struct caller *out)
{
	*out = (struct caller){.uid = geteuid(), .gid = getegid(), .environment = environ};
	char storage[4 * KIB];
	struct passwd entry;
	struct passwd *account = NULL;
	getpwuid_r(out->uid, &entry, storage, sizeof(storage), &account);

	const char *name = account ? account->pw_name : variables_get(environ, "USER");
	const char *home = variables_get(environ, "HOME");
	if (!is_absolute(home))
		home = account && is_absolute(account->pw_dir) ? account->pw_dir : FALLBACK_HOME;
	out->name = mem_strdup(is_usable_name(name) ? name : FALLBACK_USER);
	out->home = path_clean("/", home);
	out->helper_folder = child_find_folder();

	char folder[PATH_MAX];
	bool has_folder = is_absolute(getcwd(folder, sizeof(folder)));
	out->folder = has_folder ? mem_strdup(folder) : NULL;
	return out->name && out->home && (out->folder || !has_folder) ? 0 : -ENOMEM;
}

void caller_free(struct caller *caller)
{
	mem_free(caller->folder);
	mem_free(caller->home);
	mem_free(caller->name);
	mem_free(caller->helper_folder);
	*caller = (struct caller){0};
}

char *caller_boot_cache(const char *home, char *const *environment)
{
	const char *named = environment ? variables_get(environment, "XDG_CACHE_HOME") : NULL;
	return is_absolute(named) ? path_clean(named, "sentryrun/vm")
				  : path_clean(home, ".cache/sentryrun/vm");
}
