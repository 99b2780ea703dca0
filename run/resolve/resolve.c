#include "run/resolve/resolve.h"

#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "policy/network_settings.h"
#include "policy/path.h"
#include "policy/vm_settings.h"
#include "run/limits/host_size.h"
#include "run/resolve/defaults.h"
#include "run/resolve/file_rules.h"
#include "run/resolve/git_hooks.h"
#include "run/resolve/git_identity.h"

// What the host has at a requested path.
struct found {
	mode_t mode; // 0 for scratch
	struct strings links;
};

struct resolver {
	struct settings *settings;
	const struct caller *caller;
	struct policy *policy;
	struct failure *failure;
	struct account account;
	struct found *found; // one for each request
};

typedef int request_step(struct resolver *resolver, struct path_request *request, struct found *found);

static int for_each_request(struct resolver *resolver, request_step *step)
{
	for (size_t i = 0; i < resolver->settings->path_count; i++) {
		struct path_request *request = &resolver->settings->paths[i];
		int error = request->is_missing ? 0 : step(resolver, request, &resolver->found[i]);
		if (error < 0 && error != -ENOMEM)
			failure_prefix(resolver->failure, "%s", request->origin);
		if (error < 0)
			return error;
	}
	return 0;
}

static int replace_text(char **text, const char *replacement)
{
	char *copy = mem_strdup(replacement);
	if (!copy)
		return -ENOMEM;
	mem_free(*text);
	*text = copy;
	return 0;
}

static int find_on_host(struct resolver *resolver, struct path_request *request, struct found *found)
{
	if (!request->path)
		return 0;
	SCOPED_WALK struct walk host = {0};
	int error = walk_host(request->path, &host);
	// A missing home is made when the run starts.
	if (error == -ENOENT && request->role == GRANT_HOME) {
		host.mode = S_IFDIR;
		error = 0;
	}
	if (error == 0 && request->role != GRANT_PLAIN && !S_ISDIR(host.mode))
		error = -ENOTDIR;
	request->is_missing = request->optional && (error == -ENOENT || error == -ENOTDIR);
	if (error < 0 && !request->is_missing)
		return error == -ENOMEM ? error
					: refuse(resolver->failure, "cannot grant %s: %s",
						 escaped(host.path).text, strerror(-error));
	if (is_kernel_path(host.path))
		return refuse(resolver->failure,
			      "cannot grant %s: the sandbox has its own /proc, /sys and /dev",
			      escaped(host.path).text);
	if (error == 0 && !S_ISDIR(host.mode) && !S_ISREG(host.mode))
		return refuse(resolver->failure, "cannot grant %s: it is neither a regular file nor a folder",
			      escaped(host.path).text);
	*found = (struct found){host.mode, host.links};
	host.links = (struct strings){0};
	return replace_text(&request->path, host.path);
}

// Whoever stages a path means the host to stay as it is, whatever else grants that path.
static int prefer_staging(struct resolver *resolver, struct path_request *request, struct found *found)
{
	const struct settings *settings = resolver->settings;
	for (size_t i = 0; request->use == PATH_WRITE && i < settings->path_count; i++)
		if (settings->paths[i].use == PATH_STAGE &&
		    strcmp(settings->paths[i].path, request->path) == 0)
			request->use = PATH_STAGE;
	return 0;
}

// Whether a workload that can write in `writable` could reach the request's path that way without the
// request.
static bool gains_nothing(const struct settings *settings, const struct path_request *request,
			  const struct path_request *writable)
{
	for (size_t i = 0; request->use == PATH_WRITE && i < settings->path_count; i++) {
		const struct path_request *other = &settings->paths[i];
		if (other->use < PATH_WRITE && path_below(other->path, writable->path) &&
		    path_below(request->path, other->path))
			return false;
	}
	return path_below(request->path, writable->path);
}

// An earlier run under this policy may have put a symlink in a writable folder, where a grant's path leads
// through it. Following that blindly would let a workload choose its next grant.
static int check_links(struct resolver *resolver, struct path_request *request, struct found *found)
{
	const struct settings *settings = resolver->settings;
	for (size_t link = 0; link < found->links.count; link += 2) {
		for (size_t i = 0; i < settings->path_count; i++) {
			const struct path_request *writable = &settings->paths[i];
			if (writable->use == PATH_WRITE &&
			    path_below(found->links.items[link], writable->path) &&
			    !gains_nothing(settings, request, writable))
				return refuse(resolver->failure,
					      "%s is a symlink that a workload can change; if you mean %s, "
					      "name that",
					      escaped(found->links.items[link]).text,
					      escaped(request->path).text);
		}
	}
	return 0;
}

// Gives 1 if another request already says all that this one does.
static int check_rivals(struct resolver *resolver, const struct path_request *request)
{
	const struct settings *settings = resolver->settings;
	for (const struct path_request *other = settings->paths;
	     other < settings->paths + settings->path_count; other++) {
		if (other == request || !other->is_placed || strcmp(other->at, request->at) != 0)
			continue;
		if (!other->path != !request->path ||
		    (other->path && strcmp(other->path, request->path) != 0))
			return refuse(resolver->failure, "%s is already taken by %s",
				      escaped(request->at).text, other->origin);
		if (other->use >= request->use && other->noexec >= request->noexec)
			return 1;
	}
	return 0;
}

static enum grant_access access_of(enum path_use use)
{
	return use == PATH_WRITE ? GRANT_WRITE : use == PATH_STAGE ? GRANT_STAGE : GRANT_READ;
}

static int place_grant(struct policy *policy, const struct path_request *request, const struct found *found)
{
	int error = view_add_grant(policy, request->path, found->mode, request->at, access_of(request->use));
	if (error < 0)
		return error;
	struct view *view = &policy->workload.view;
	view->entries[view_find(view, request->at) - view->entries].is_home = request->role == GRANT_HOME;
	policy->files.grants[policy->files.count - 1].role = request->role;
	return 0;
}

static int place(struct resolver *resolver, struct path_request *request, const struct found *found)
{
	int rival = check_rivals(resolver, request);
	if (rival != 0)
		return rival < 0 ? rival : 0;
	request->is_placed = true;
	if (request->use != PATH_SCRATCH)
		return place_grant(resolver->policy, request, found);
	struct view_entry scratch = {
		VIEW_SCRATCH,      request->at,      .mode = is_private_folder(request->at) ? 01777 : 0755,
		.is_folder = true, .writable = true, .noexec = request->noexec};
	return view_put(&resolver->policy->workload.view, &scratch);
}

static int place_at_own_path(struct resolver *resolver, struct path_request *request, struct found *found)
{
	if (request->is_placed ||
	    (request->at && !(request->path && strcmp(request->at, request->path) == 0)))
		return 0;
	int error = replace_text(&request->at, request->path);
	return error < 0 ? error : place(resolver, request, found);
}

static int repeat_links(struct resolver *resolver, struct path_request *request, struct found *found)
{
	bool in_place = request->path && request->at && strcmp(request->at, request->path) == 0;
	return in_place ? view_add_links(resolver->policy, &found->links) : 0;
}

// The folders that lead to the place are followed as the workload will see them. Its last part is replaced.
static int resolve_place(struct resolver *resolver, struct path_request *request)
{
	SCOPED_MEM char *folder = path_clean("/", request->at);
	if (!folder)
		return -ENOMEM;
	char *name = strrchr(folder, '/');
	*name++ = '\0';
	SCOPED_WALK struct walk walk = {0};
	int error = walk_view(resolver->policy, folder, &walk);
	if (error == 0 && !S_ISDIR(walk.mode))
		error = -ENOTDIR;
	if (error < 0 && error != -ENOENT)
		return error == -ENOMEM ? error
					: refuse(resolver->failure, "nothing can be put at %s: %s",
						 escaped(request->at).text, strerror(-error));
	SCOPED_MEM char *at = path_clean(walk.path, name);
	if (at && (!*name || is_kernel_path(at)))
		return refuse(resolver->failure,
			      "nothing can be put at %s: /, /proc, /sys and /dev are the sandbox's own",
			      escaped(at).text);
	return at ? replace_text(&request->at, at) : -ENOMEM;
}

static int place_elsewhere(struct resolver *resolver, struct path_request *request, struct found *found)
{
	if (request->role != GRANT_PLAIN || (request->path && strcmp(request->at, request->path) == 0))
		return 0;
	int error = resolve_place(resolver, request);
	return error < 0 ? error : place(resolver, request, found);
}

static int check_nothing_lies_in_a_file(struct resolver *resolver, struct path_request *request,
					struct found *found)
{
	if (S_ISREG(found->mode) && view_leads_through(&resolver->policy->workload.view, request->at))
		return refuse(resolver->failure, "a file cannot be put at %s, which must be a folder",
			      escaped(request->at).text);
	return 0;
}

static bool may_grant_current_folder(const struct resolver *resolver)
{
	const char *folder = resolver->caller->folder;
	if (!folder || resolver->settings->no_cwd || resolver->settings->has_policy_file)
		return false;
	return !path_below(resolver->account.callers_home, folder) &&
	       !path_below(resolver->caller->home, folder) && !is_private_folder(folder) &&
	       !is_kernel_path(folder) && !view_shows_in_place(resolver->policy, folder);
}

// What the deepest request that covers a host path is for.
static enum path_use requested_use(const struct settings *settings, const char *path)
{
	const char *deepest = NULL;
	enum path_use use = PATH_READ;
	for (size_t i = 0; i < settings->path_count; i++) {
		const struct path_request *request = &settings->paths[i];
		const char *rest =
			request->path && !request->is_missing ? path_below(path, request->path) : NULL;
		if (!rest || (deepest && rest < deepest))
			continue;
		use = rest == deepest && use > request->use ? use : request->use;
		deepest = rest;
	}
	return use;
}

// A project may lie among the system's files, as in /usr/src/app, and edits there must show as in any grant.
static void expect_edits_in(struct view *view, const char *folder)
{
	const struct view_entry *around = folder ? view_find(view, folder) : NULL;
	if (around)
		view->entries[around - view->entries].is_system = false;
}

static int grant_current_folder(struct resolver *resolver)
{
	expect_edits_in(&resolver->policy->workload.view, resolver->caller->folder);
	if (!may_grant_current_folder(resolver))
		return 0;
	const char *folder = resolver->caller->folder;
	struct file_policy *files = &resolver->policy->files;
	int error = view_add_grant(resolver->policy, folder, S_IFDIR, folder, GRANT_READ);
	// A default must not take writing away from a wider grant that shows the same folder elsewhere.
	if (error == 0)
		files->grants[files->count - 1].access = access_of(requested_use(resolver->settings, folder));
	return error;
}

// A folder that merely leads to a grant counts too, so that `--read data.txt` lets `cat data.txt` work.
static bool current_folder_is_visible(const struct resolver *resolver)
{
	const char *folder = resolver->caller->folder;
	if (!folder || view_shows_in_place(resolver->policy, folder))
		return folder;
	for (size_t i = 0; i < resolver->settings->path_count; i++) {
		const struct path_request *request = &resolver->settings->paths[i];
		if (request->is_placed && path_below(request->at, folder) && strcmp(folder, "/") != 0)
			return true;
	}
	return false;
}

static int choose_folder(struct resolver *resolver)
{
	char **folder = &resolver->policy->workload.folder;
	const char *wanted = resolver->settings->folder;
	if (!wanted)
		return replace_text(folder, current_folder_is_visible(resolver) ? resolver->caller->folder
										: resolver->account.home);

	SCOPED_WALK struct walk walk = {0};
	int error = walk_view(resolver->policy, wanted, &walk);
	if (error == 0 && !S_ISDIR(walk.mode))
		error = -ENOTDIR;
	if (error == -ENOENT && !is_kernel_path(walk.path))
		return refuse(resolver->failure,
			      "-C: the sandbox has no folder %s; grant it with --read or --write",
			      escaped(walk.path).text);
	if (error < 0 && error != -ENOENT)
		return error == -ENOMEM ? error
					: refuse(resolver->failure, "-C: %s: %s", escaped(wanted).text,
						 strerror(-error));
	return replace_text(folder, walk.path);
}

static int place_role(struct resolver *resolver, struct path_request *request, const char *at)
{
	int error = replace_text(&request->at, at);
	return error < 0 ? error
			 : place(resolver, request, &resolver->found[request - resolver->settings->paths]);
}

static int add_defaults(struct resolver *resolver)
{
	const struct settings *settings = resolver->settings;
	struct policy *policy = resolver->policy;
	policy->workload.uid = settings->has_user ? settings->uid : resolver->caller->uid;
	policy->workload.gid = settings->has_user ? settings->gid : resolver->caller->gid;
	struct path_request *image = settings_find_role(settings, GRANT_SYSTEM);
	struct path_request *home = settings_find_role(settings, GRANT_HOME);
	int error = image ? place_role(resolver, image, "/") : default_view_add_system(policy);
	if (error == 0)
		error = account_choose(resolver->caller, policy, &resolver->account);
	if (error == 0)
		error = default_view_add_own(policy, &resolver->account);
	return error < 0 || !home ? error : place_role(resolver, home, resolver->account.home);
}

// What is put in the view later replaces what was at the same path.
static int build_view(struct resolver *resolver)
{
	int error = for_each_request(resolver, find_on_host);
	if (error == 0)
		error = for_each_request(resolver, check_links);
	if (error == 0)
		error = for_each_request(resolver, prefer_staging);
	if (error == 0)
		error = add_defaults(resolver);
	if (error == 0)
		error = for_each_request(resolver, place_at_own_path);
	if (error == 0)
		error = grant_current_folder(resolver);
	if (error == 0)
		error = for_each_request(resolver, repeat_links);
	if (error == 0)
		error = for_each_request(resolver, place_elsewhere);
	return error < 0 ? error : for_each_request(resolver, check_nothing_lies_in_a_file);
}

int policy_resolve(struct settings *settings, const struct caller *caller, struct policy *out,
		   struct failure *failure)
{
	out->workload.limits = settings->limits;
	limits_apply_defaults(&out->workload.limits, host_memory_bytes());
	if (vm_settings_resolve(&settings->vm, &out->workload.limits, failure) < 0)
		return -EINVAL;
	out->network = settings->network;
	settings->network = (struct network_policy){0};
	SCOPED_MEM struct found *found = mem_alloc_array(settings->path_count, sizeof(*found));
	if (!found || network_allow_secret_hosts(&out->network) < 0 ||
	    deny_list_index(&out->network.deny) < 0)
		return out_of_memory(failure);

	struct resolver resolver = {settings, caller, out, failure, .found = found};
	int error = build_view(&resolver);
	if (error == 0)
		error = file_rules_resolve(settings, caller, &out->files);
	if (error == 0)
		error = git_hooks_protect(caller, &out->files, failure);
	if (error == 0)
		error = git_identity_add(&settings->files.git_keys, caller, &resolver.account, out);
	if (error == 0)
		error = choose_folder(&resolver);
	if (error == 0)
		error = environment_build(settings, caller, &resolver.account, out);
	for (size_t i = 0; i < settings->path_count; i++)
		strings_free(&found[i].links);
	return error == -ENOMEM ? out_of_memory(failure) : error;
}
