#include "run/resolve/walk.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "policy/glob.h"
#include "policy/path.h"

#define MAX_SYMLINKS 40

void walk_free(struct walk *walk)
{
	strings_free(&walk->links);
}

const struct view_entry *view_find_origin(const struct view *view, const char *path)
{
	for (size_t i = view->count; i-- > 0;) {
		const struct view_entry *entry = &view->entries[i];
		if (path_below(path, entry->at) && !entry->copies_up && entry->kind != VIEW_READ_ONLY)
			return entry;
	}
	return NULL;
}

static bool host_path_in(const struct policy *policy, const struct view_entry *entry, const char *path,
			 char out[PATH_MAX])
{
	if (!entry || entry->kind != VIEW_GRANT)
		return false;
	const char *root = policy->files.grants[entry->grant].path;
	const char *rest = path_below(path, entry->at);
	return snprintf(out, PATH_MAX, "%s%s%s", root, *rest && root[1] ? "/" : "", rest) < PATH_MAX;
}

bool view_host_path(const struct policy *policy, const char *path, char out[PATH_MAX])
{
	return host_path_in(policy, view_find(&policy->workload.view, path), path, out);
}

bool view_shows_in_place(const struct policy *policy, const char *path)
{
	char host[PATH_MAX];
	return view_host_path(policy, path, host) && strcmp(host, path) == 0;
}

// Each probe gives the mode of what is at a clean path, and the target if that is a symlink.
static int probe_host(const char *path, char target[PATH_MAX])
{
	struct stat status;
	if (lstat(path, &status) < 0)
		return host_error();
	if (S_ISLNK(status.st_mode)) {
		long length = host_result(readlink(path, target, PATH_MAX - 1));
		if (length < 0)
			return (int)length;
		target[length] = '\0';
	}
	return (int)status.st_mode;
}

static int probe_view(const struct policy *policy, const char *path, char target[PATH_MAX])
{
	const struct view *view = &policy->workload.view;
	const struct view_entry *entry = view_find(view, path);
	char host[PATH_MAX];
	int mode = -ENOENT;
	bool is_entry = entry && strcmp(entry->at, path) == 0;
	if (host_path_in(policy, is_entry ? entry : view_find_origin(view, path), path, host)) {
		mode = probe_host(host, target);
	} else if (is_entry) {
		snprintf(target, PATH_MAX, "%s", entry->text);
		mode = entry->kind == VIEW_SYMLINK ? S_IFLNK : entry->is_folder ? S_IFDIR : S_IFREG;
	}
	return mode < 0 && view_leads_through(view, path) ? S_IFDIR : mode;
}

static int store_path(struct walk *walk, const char *folder, const char *path)
{
	SCOPED_MEM char *clean = path_clean(folder, path);
	if (!clean)
		return -ENOMEM;
	return snprintf(walk->path, sizeof(walk->path), "%s", clean) < PATH_MAX ? 0 : -ENAMETOOLONG;
}

// Notes the symlink that the walk stands on, and steps back to where its target starts.
static int enter_link(struct walk *walk, const char *target)
{
	if (walk->links.count / 2 == MAX_SYMLINKS)
		return -ELOOP;
	if (strings_add(&walk->links, walk->path) < 0 || strings_add(&walk->links, target) < 0)
		return -ENOMEM;
	walk->mode = S_IFDIR;
	return store_path(walk, walk->path, target[0] == '/' ? "/" : "..");
}

// A NULL `policy` is the host.
static int step(const struct policy *policy, struct walk *walk, const char *name, size_t length,
		char target[PATH_MAX])
{
	SCOPED_MEM char *part = mem_strndup(name, length);
	bool in_folder = S_ISDIR(walk->mode);
	int error = part ? store_path(walk, walk->path, part) : -ENOMEM;
	if (error < 0 || !in_folder)
		return error < 0 ? error : -ENOTDIR;
	int mode = policy ? probe_view(policy, walk->path, target) : probe_host(walk->path, target);
	walk->mode = mode < 0 ? 0 : (mode_t)mode;
	return mode < 0 ? mode : 0;
}

int walk_view(const struct policy *policy, const char *path, struct walk *out)
{
	SCOPED_MEM char *expanded = NULL;
	strcpy(out->path, "/");
	out->mode = S_IFDIR;
	while (*(path += strspn(path, "/"))) {
		char target[PATH_MAX] = "";
		size_t length = strcspn(path, "/");
		int error = step(policy, out, path, length, target);
		path += length;
		if (error < 0) {
			int stored = store_path(out, out->path, path + strspn(path, "/"));
			return stored < 0 ? stored : error;
		}
		if (!S_ISLNK(out->mode))
			continue;
		char *rest = mem_printf("%s%s", target, path);
		mem_free(expanded);
		path = expanded = rest;
		error = rest ? enter_link(out, target) : -ENOMEM;
		if (error < 0)
			return error;
	}
	return 0;
}

int walk_host(const char *path, struct walk *out)
{
	return walk_view(NULL, path, out);
}

int walk_glob(const struct policy *policy, const char *glob, struct walk *out, struct buffer *real)
{
	size_t length = glob_literal_length(glob);
	length -= length > 0 && glob[length - 1] == '/';
	if (length == 0)
		return 0;
	SCOPED_MEM char *start = mem_strndup(glob, length);
	if (!start || (policy ? walk_view(policy, start, out) : walk_host(start, out)) == -ENOMEM)
		return -ENOMEM;
	if (out->links.count == 0)
		return 0;
	glob_add_literal(real, out->path[1] || !glob[length] ? out->path : "");
	buffer_add_text(real, glob + length);
	return real->failed ? -ENOMEM : 0;
}

const char *walk_find_writable_link(const struct walk *walk, const struct file_policy *files)
{
	for (size_t i = 0; i < walk->links.count; i += 2) {
		const struct grant *grant = file_policy_deepest(files, walk->links.items[i]);
		if (grant && grant->access == GRANT_WRITE)
			return walk->links.items[i];
	}
	return NULL;
}
