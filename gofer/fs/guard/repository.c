#include "gofer/fs/guard/repository.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/fs/git/check.h"
#include "gofer/fs/git/config.h"
#include "gofer/fs/git/settings.h"
#include "gofer/fs/guard/look.h"
#include "policy/path.h"

#define MAX_INCLUDES 64

void repository_free(struct repository *repository)
{
	strings_free(&repository->hooks);
	strings_free(&repository->includes);
	strings_free(&repository->worktrees);
	strings_free(&repository->pointers);
	mem_free(repository->common);
}

static char *join(const char *folder, const char *text)
{
	return text[0] == '/' ? mem_strdup(text) : name_join(folder, text);
}

// In a setting, "~" is the home. `folder` may be "".
static int add_setting(const struct guards *guards, const char *folder, const char *text, struct strings *out)
{
	if (guards->policy->home && strncmp(text, "~/", strlen("~/")) == 0)
		return strings_adopt(out, name_join(guards->policy->home, text + strlen("~/")));
	return *text ? strings_adopt(out, join(folder, text)) : 0;
}

static char *real_path(const struct guards *guards, const char *path)
{
	SCOPED_ROUTE struct route route = {0};
	return route_find(guards, "/", path, &route) < 0 ? NULL : mem_strdup(route_end(&route));
}

// As git would, through any symlink.
static int read_file(const struct guards *guards, const char *path, struct buffer *out)
{
	SCOPED_FD int found = look_open(guards, path, O_PATH);
	if (found == -ENOENT)
		return 0;
	int error = look_file(guards, path, GIT_MAX_CHECKED_SIZE, out);
	if (error || out->length)
		return error;
	SCOPED_MEM char *real = real_path(guards, path);
	return real ? look_file(guards, real, GIT_MAX_CHECKED_SIZE, out) : -ENOMEM;
}

static int read_settings(const struct guards *guards, const char *git_folder, const char *path,
			 struct repository *out)
{
	SCOPED_MEM char *folder = path ? name_parent(path) : NULL;
	SCOPED_BUFFER struct buffer text = {0};
	int error = folder ? read_file(guards, path, &text) : -ENOMEM;
	static const char mark[] = "\xef\xbb\xbf";
	SCOPED_CONFIG_READER struct config_reader reader = {.at = buffer_text(&text)};
	reader.at += strncmp(reader.at, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
	while (!error && config_next_setting(&reader)) {
		const char *key = buffer_text(&reader.key), *value = buffer_text(&reader.value);
		if (git_setting_names_hooks(key, value))
			error = add_setting(guards, "", value, &out->hooks);
		else if (git_setting_names_include(key) && out->includes.count < MAX_INCLUDES)
			error = add_setting(guards, folder, value, &out->includes);
		else if (strcmp(key, "core.worktree") == 0)
			error = add_setting(guards, git_folder, value, &out->worktrees);
	}
	return error;
}

// Adds the path on each line of a file in `folder`.
static int read_lines(const struct guards *guards, const char *folder, const char *name, const char *prefix,
		      const char *base, struct strings *out)
{
	SCOPED_MEM char *path = name_join(folder, name);
	SCOPED_BUFFER struct buffer text = {0};
	int error = path && base ? read_file(guards, path, &text) : -ENOMEM;
	for (char *rest = text.data, *line; !error && (line = strsep(&rest, "\r\n"));) {
		if (strncmp(line, prefix, strlen(prefix)) == 0 && line[strlen(prefix)])
			error = strings_adopt(out, join(base, line + strlen(prefix)));
	}
	return error;
}

static bool is_linked_worktrees(const char *folder)
{
	return git_path_ends_with(folder, (size_t)(strrchr(folder, '/') - folder), "worktrees");
}

// Git points to a linked worktree's git folder before it writes the commondir there.
static int find_common(const struct guards *guards, const char *folder, struct repository *out)
{
	int error = read_lines(guards, folder, "commondir", "", folder, &out->pointers);
	if (out->pointers.count)
		out->common = real_path(guards, out->pointers.items[0]);
	else
		out->common = path_clean(folder, is_linked_worktrees(folder) ? "../.." : ".");
	return error || out->common ? error : -ENOMEM;
}

int repository_read_includes(const struct guards *guards, const char *folder, struct repository *out)
{
	int error = 0;
	for (size_t i = 0; i < out->includes.count && !error; i++)
		error = read_settings(guards, folder, out->includes.items[i], out);
	return error;
}

int repository_read(const struct guards *guards, const char *folder, struct repository *out)
{
	int error = find_common(guards, folder, out);
	if (error)
		return error;
	SCOPED_MEM char *config = name_join(out->common, "config"), *objects = name_join(folder, "objects"),
			*own_config = name_join(folder, "config.worktree");
	error = read_lines(guards, folder, "gitdir", "", folder, &out->worktrees);
	for (size_t i = 0; i < out->worktrees.count; i++)
		*strrchr(out->worktrees.items[i], '/') = '\0';
	if (!error)
		error = read_lines(guards, folder, "objects/info/alternates", "", objects, &out->pointers);
	if (!error)
		error = read_settings(guards, folder, config, out);
	if (!error)
		error = read_settings(guards, folder, own_config, out);
	return error ? error : repository_read_includes(guards, folder, out);
}

int repository_read_pointer(const struct guards *guards, const char *path, char **out)
{
	SCOPED_MEM char *folder = name_parent(path);
	SCOPED_STRINGS struct strings lines = {0};
	int error = read_lines(guards, path, "", "gitdir: ", folder, &lines);
	if (!error && !lines.count && S_ISLNK(look_type(guards, path)))
		error = strings_add(&lines, path);
	*out = lines.count ? TAKE(lines.items[0]) : NULL;
	return error;
}

bool repository_has_relative_hooks(const struct guards *guards, const char *folder)
{
	SCOPED_MEM char *real = real_path(guards, folder);
	SCOPED_REPOSITORY struct repository repository = {0};
	bool has_one = !real || repository_read(guards, real, &repository) < 0;
	for (size_t i = 0; i < repository.hooks.count; i++)
		has_one |= repository.hooks.items[i][0] != '/';
	return has_one;
}

static bool claim_hooks(struct guards *guards, const char *worktree, const char *hooks)
{
	SCOPED_ROUTE struct route route = {0};
	if (route_find(guards, worktree, hooks, &route) < 0)
		return false;
	const char *end = route_end(&route);
	bool is_free = !route.links.count && !look_type(guards, end);
	return (is_free || guards_protect(guards, end, S_IFDIR)) &&
	       route_guard(guards, worktree, &route, FROM_WORKLOAD) >= 0;
}

static bool claim_worktree(struct guards *guards, const char *folder, const char *worktree)
{
	SCOPED_REPOSITORY struct repository repository = {0};
	bool is_claimed = repository_read(guards, folder, &repository) == 0;
	for (size_t i = 0; i < repository.hooks.count && is_claimed; i++)
		is_claimed = repository.hooks.items[i][0] == '/' ||
			     claim_hooks(guards, worktree, repository.hooks.items[i]);
	return is_claimed;
}

static bool admits_pointer(struct guards *guards, enum git_role role, const char *path, const char *target)
{
	SCOPED_MEM char *folder = name_parent(path), *usual_common = path_clean(path, "../../..");
	if (!folder || !usual_common)
		return false;
	if (role == GIT_FILE)
		return claim_worktree(guards, target, folder);
	if (role == GIT_CONFIG)
		return claim_worktree(guards, folder, target);
	if (role != GIT_COMMON)
		return true;
	// Any other commondir would lend its hooks to worktrees that nobody has looked at.
	if (is_linked_worktrees(folder) && strcmp(target, usual_common) == 0)
		return claim_worktree(guards, target, folder);
	return !repository_has_relative_hooks(guards, target);
}

bool repository_admits_pointer(struct guards *guards, enum git_role role, const char *path,
			       const char *target)
{
	size_t shortages = guards->shortages;
	return admits_pointer(guards, role, path, target) && shortages == guards->shortages;
}
