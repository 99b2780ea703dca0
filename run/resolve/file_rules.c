#include "run/resolve/file_rules.h"

#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/file_rules.h"
#include "policy/glob.h"
#include "policy/path.h"
#include "run/resolve/caller.h"
#include "run/resolve/walk.h"

// Whether a grant with at least this access lies at, above or below the path.
static bool is_within_reach(const struct file_policy *files, const char *path, enum grant_access access)
{
	for (const struct grant *grant = files->grants; grant < files->grants + files->count; grant++)
		if (grant->access >= access &&
		    (path_below(path, grant->path) || path_below(grant->path, path)))
			return true;
	return false;
}

// The gofer sees paths without symlinks, so a glob for host paths is repeated where its start really leads.
// One that lifts a rule does not follow a symlink that an earlier run could have made.
static int add_real_spelling(const struct file_policy *files, const char *text, bool lifts,
			     struct strings *out)
{
	bool is_exception = text[0] == '!';
	const char *glob = text + is_exception;
	if (glob[0] != '/')
		return 0;
	SCOPED_WALK struct walk walk = {0};
	SCOPED_BUFFER struct buffer real = {0};
	buffer_add(&real, text, is_exception);
	int error = walk_glob(NULL, glob, &walk, &real);
	if (error < 0 || walk.links.count == 0 ||
	    (lifts != is_exception && walk_find_writable_link(&walk, files)))
		return error;
	return strings_add(out, buffer_text(&real));
}

static int resolve_globs(const struct file_policy *files, const struct strings *globs, bool lifts,
			 struct strings *out)
{
	for (size_t i = 0; i < globs->count; i++)
		if (strings_add(out, globs->items[i]) < 0 ||
		    add_real_spelling(files, globs->items[i], lifts, out) < 0)
			return -ENOMEM;
	return 0;
}

static int add_if_reached(const struct file_policy *files, const char *path, enum grant_access access,
			  struct strings *out)
{
	return is_within_reach(files, path, access) ? strings_add(out, path) : 0;
}

// Dotfile managers make these symlinks, so the target is denied too.
static int add_credentials(const struct caller *caller, struct file_policy *files)
{
	SCOPED_WALK struct walk home = {0};
	int error = walk_host(caller->home, &home) == -ENOMEM ? -ENOMEM : 0;
	for (const char *const *name = credential_names; error == 0 && *name; name++) {
		SCOPED_MEM char *path = path_clean(home.path, *name);
		SCOPED_WALK struct walk target = {0};
		if (!path || (access(path, F_OK) == 0 && walk_host(path, &target) == -ENOMEM))
			return -ENOMEM;
		error = add_if_reached(files, path, GRANT_READ, &files->credentials);
		if (error == 0 && target.links.count > 0)
			error = add_if_reached(files, target.path, GRANT_READ, &files->credentials);
	}
	return error;
}

int file_rules_add_own(struct file_policy *files, const char *path)
{
	if (!is_within_reach(files, "/", GRANT_STAGE))
		return 0;
	SCOPED_WALK struct walk walk = {0};
	if (walk_host(path, &walk) == -ENOMEM)
		return -ENOMEM;
	int error = add_if_reached(files, walk.path, GRANT_STAGE, &files->own_files);
	for (size_t i = 0; error == 0 && i < walk.links.count; i += 2)
		error = add_if_reached(files, walk.links.items[i], GRANT_STAGE, &files->own_files);
	return error;
}

static int add_from(const char *folder, const char *const *names, struct file_policy *files)
{
	int error = 0;
	for (; error == 0 && *names; names++) {
		SCOPED_MEM char *path = path_clean(folder, *names);
		error = path ? file_rules_add_own(files, path) : -ENOMEM;
	}
	return error;
}

// packaging/tree.sh keeps the build's layout, and links to it from where programs are looked for.
// `make uninstall` removes what the list of installed files names.
static int add_own_programs(const char *helper_folder, struct file_policy *files)
{
	static const char *const built[] = {
		".", "../sentryrun", "../sentryrun-oci", "../libsentryrun.so.1", "../libsentryrun.so", NULL};
	static const char *const installed[] = {"../../../bin/sentryrun",  "../../../bin/sentryrun-oci",
						"../../libsentryrun.so.1", "../../libsentryrun.so",
						"../installed-files",      NULL};
	int error = add_from(helper_folder, built, files);
	if (error == 0 && text_ends_with(helper_folder, "/sentryrun/libexec"))
		error = add_from(helper_folder, installed, files);
	return error;
}

static int add_own_files(const struct settings *settings, const struct caller *caller,
			 struct file_policy *files)
{
	// A later run may boot from either, whether or not this one has a machine.
	SCOPED_MEM char *cache = caller_boot_cache(caller->home, caller->environment);
	SCOPED_MEM char *default_cache = caller_boot_cache(caller->home, NULL);
	if (!cache || !default_cache)
		return -ENOMEM;
	const char *paths[] = {settings->files.learn, settings->result_path, settings->audit_path, cache,
			       strcmp(cache, default_cache) != 0 ? default_cache : NULL};
	int error = caller->helper_folder ? add_own_programs(caller->helper_folder, files) : 0;
	for (size_t i = 0; error == 0 && i < ARRAY_SIZE(paths); i++)
		error = paths[i] ? file_rules_add_own(files, paths[i]) : 0;
	for (size_t i = 0; error == 0 && i < settings->files.own_files.count; i++)
		error = file_rules_add_own(files, settings->files.own_files.items[i]);
	return error;
}

int file_rules_resolve(const struct settings *settings, const struct caller *caller,
		       struct file_policy *files)
{
	const struct file_settings *asked = &settings->files;
	if (resolve_globs(files, &asked->deny, false, &files->deny) < 0 ||
	    resolve_globs(files, &asked->undeny, true, &files->undeny) < 0 ||
	    resolve_globs(files, &asked->protect, false, &files->protect) < 0 ||
	    resolve_globs(files, &asked->unprotect, true, &files->unprotect) < 0 ||
	    add_credentials(caller, files) < 0)
		return -ENOMEM;
	return add_own_files(settings, caller, files);
}
