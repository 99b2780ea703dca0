#include "run/resolve/command.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "policy/path.h"
#include "policy/variables.h"
#include "run/resolve/walk.h"
#include "run/search_path.h"

struct place {
	const struct policy *policy; // NULL for the host
	const char *folder;
	const char *search_path;
};

struct program {
	char named[PATH_MAX]; // before symlinks are followed
	char real[PATH_MAX];
};

static bool find_program(struct place place, const char *name, struct program *out)
{
	char candidate[PATH_MAX];
	for (struct search_path search = search_path_of(name, place.search_path);
	     search_path_next(&search, candidate);) {
		SCOPED_MEM char *named = path_clean(place.folder, candidate);
		SCOPED_WALK struct walk walk = {0};
		if (!named ||
		    (place.policy ? walk_view(place.policy, named, &walk) : walk_host(named, &walk)) < 0 ||
		    !S_ISREG(walk.mode) || !(walk.mode & 0111))
			continue;
		snprintf(out->named, sizeof(out->named), "%s", named);
		memcpy(out->real, walk.path, sizeof(out->real));
		return true;
	}
	return false;
}

// The folder that a program needs: the prefix above it if that has libraries or is a version manager's, else
// its own, or the file alone where a folder would give away too much.
static void choose_grant(const struct caller *caller, const char *program, char out[PATH_MAX])
{
	snprintf(out, PATH_MAX, "%s", program);
	SCOPED_MEM char *folder = path_clean(program, "..");
	SCOPED_MEM char *prefix = path_clean(program, "../..");
	SCOPED_MEM char *libraries = path_clean(program, "../../lib");
	if (!folder || !prefix || !libraries || path_below(caller->home, folder) || !strchr(folder + 1, '/'))
		return;
	const char *in_home = path_below(prefix, caller->home);
	struct stat status;
	const char *name = strrchr(folder, '/') + 1;
	bool is_installed =
		strcmp(name, "shims") == 0 || (strcmp(name, "bin") == 0 && stat(libraries, &status) == 0);
	bool has_prefix = is_installed && !path_below(caller->home, prefix) &&
			  !(in_home && strcmp(in_home, ".local") == 0);
	snprintf(out, PATH_MAX, "%s", has_prefix ? prefix : folder);
}

static void suggest_grants(const struct caller *caller, const struct policy *policy,
			   const struct program *outside, struct buffer *out)
{
	char first[PATH_MAX];
	char second[PATH_MAX];
	choose_grant(caller, outside->named, first);
	choose_grant(caller, outside->real, second);
	SCOPED_WALK struct walk host = {0};
	bool needs_first = walk_host(first, &host) < 0 || !view_shows_in_place(policy, host.path);
	bool needs_second = !view_shows_in_place(policy, outside->real) &&
			    !(needs_first && path_below(outside->real, host.path));
	if (needs_first || needs_second)
		buffer_add_text(out, "; to use that one, add");
	// What lies there only hands over to a toolchain in ~/.rustup.
	const char *in_home = path_below(first, caller->home);
	if (needs_first && in_home && strcmp(in_home, ".cargo/bin") == 0)
		buffer_add_text(out, " --with rust");
	else if (needs_first)
		buffer_printf(out, " --read %s", escaped(first).text);
	if (needs_second)
		buffer_printf(out, " --read %s", escaped(second).text);
}

void command_check(const char *name, const struct settings *settings, const struct caller *caller,
		   const struct policy *policy, struct command_check *out)
{
	struct place sandbox = {policy, policy->workload.folder,
				variables_get(policy->workload.environment.items, "PATH")};
	struct place host = {NULL, settings->folder ? settings->folder : caller->folder,
			     variables_get(caller->environment, "PATH")};
	struct program inside, outside;
	out->is_visible = find_program(sandbox, name, &inside);
	bool path_was_chosen = variables_get(settings->set_variables.items, "PATH") && !strchr(name, '/');
	if (path_was_chosen || settings_find_role(settings, GRANT_SYSTEM) || !host.folder ||
	    !find_program(host, name, &outside))
		return;
	// A file that the user put in the place of the host's is no surprise.
	char served[PATH_MAX];
	if (out->is_visible &&
	    (strcmp(inside.real, outside.real) == 0 || !view_host_path(policy, inside.real, served) ||
	     strcmp(served, inside.real) != 0))
		return;

	if (out->is_visible)
		buffer_printf(&out->remark, "%s is %s in the sandbox, but ", escaped(name).text,
			      escaped(inside.named).text);
	else
		buffer_add_text(&out->remark, "it is ");
	buffer_printf(&out->remark, "%s outside", escaped(outside.named).text);
	suggest_grants(caller, policy, &outside, &out->remark);
}
