#include "gofer/fs/git/settle.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/host.h"
#include "base/strings.h"
#include "gofer/fs/git/check.h"
#include "gofer/fs/git/config.h"
#include "gofer/fs/git/folders.h"
#include "gofer/fs/git/index.h"
#include "gofer/fs/git/settings.h"
#include "gofer/fs/guard/look.h"
#include "gofer/fs/guard/repository.h"
#include "gofer/fs/layer/edit.h"
#include "gofer/fs/rules.h"
#include "policy/path.h"

#define DRAFT_NAME "sentryrun.new"

// One side's version of the file.
struct version {
	struct found file;
	struct buffer text;
};

static void version_release(struct version *version)
{
	found_release(&version->file);
	buffer_free(&version->text);
}
#define SCOPED_VERSION __attribute__((cleanup(version_release)))

// `result` is that of finding the file. One that is absent is empty.
static int read_version(const struct fs_gofer *gofer, enum git_role role, int result, struct version *version)
{
	if (result)
		return result == -ENOENT ? 0 : result;
	return copy_to_memory(gofer, &version->file, git_checked_limit(role), &version->text);
}

static bool is_reached_without_symlink(struct file_name name)
{
	SCOPED_FOUND struct found found = NOT_FOUND;
	int error = tree_find_name(name, 0, &found);
	return error == -ENOENT || (!error && !S_ISLNK(found.attributes.mode));
}

// Git points to a folder for a worktree or a submodule before it fills it. That is safe, since it cannot use
// the folder before it has its markers.
static bool is_or_lies_in_git_folder(struct fs_gofer *gofer, const char *path)
{
	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');
		size_t length = (size_t)(end - path);
		if (git_path_ends_with(path, length, ".git") ||
		    git_folders_has_markers(gofer, path, length) > 0)
			return true;
	}
	return false;
}

static bool suits_role(struct file_name name, const char *path, enum git_role role)
{
	struct fs_gofer *gofer = name.root->gofer;
	if (role == GIT_ALTERNATES)
		return true;
	if (role == GIT_FILE || role == GIT_COMMON)
		return is_or_lies_in_git_folder(gofer, path);
	// The others name a worktree, into which git writes.
	return name.root->grant->access == GRANT_WRITE && !rules_protect(gofer, path, S_IFDIR) &&
	       (role == GIT_BACK || !is_or_lies_in_git_folder(gofer, path));
}

// The context is the file's name.
static bool may_point_to(void *context, enum git_role role, const char *target)
{
	const struct file_name *file = context;
	struct fs_gofer *gofer = file->root->gofer;
	SCOPED_MEM char *file_path = name_on_host(*file);
	SCOPED_MEM char *base =
		file_path ? path_clean(file_path, role == GIT_ALTERNATES ? "../.." : "..") : NULL;
	SCOPED_MEM char *path = base ? path_clean(base, target) : NULL;
	if (!path || route_has_turn(target) || target[0] == '~')
		return false;
	struct file_name name = name_of_host_path(gofer, path);
	return name.root && is_reached_without_symlink(name) && suits_role(name, path, role) &&
	       repository_admits_pointer(&gofer->guards, role, file_path, path) &&
	       guards_add(&gofer->guards, GUARD_PIN, path, "", FROM_WORKLOAD) == 0;
}

// A draft beside a file named .git would show in the worktree if we were killed, so that one is replaced in
// two steps.
static int write_host_file(const struct place *place, enum git_role role, const struct buffer *text,
			   const struct fs_attributes *like)
{
	struct place draft = {place->folder, role == GIT_FILE ? place->leaf : DRAFT_NAME, false};
	unlinkat(draft.folder, draft.leaf, 0);
	SCOPED_FD int fd = copy_make(&draft, &(struct blueprint){like->mode, O_WRONLY, NULL});
	if (fd < 0)
		return fd;
	int error = host_write_all(fd, buffer_text(text), text->length);
	// Git distrusts what an index says of files that are not older than it.
	if (!error && role == GIT_INDEX)
		error = tree_set_times(fd, like->accessed, like->modified);
	if (!error && role != GIT_FILE)
		error = (int)host_result(renameat(draft.folder, draft.leaf, place->folder, place->leaf));
	if (error)
		unlinkat(draft.folder, draft.leaf, 0);
	return error;
}

static int land(struct file_name name, enum git_role role, const struct version *inside,
		const struct version *host)
{
	mode_t mode = inside->file.attributes.mode;
	struct git_check check = {role, may_point_to, &name};
	SCOPED_BUFFER struct buffer copy = {0};
	// Removing one is harmless, unless it is a config with settings that must stay.
	if ((mode || role == GIT_CONFIG) &&
	    (!git_checked_copy(&check, &inside->text, &host->text, &copy) || (!mode && copy.length)))
		return SETTLE_HELD;
	bool changes = mode != host->file.attributes.mode || !buffer_equal(&copy, &host->text);
	SCOPED_PLACE struct place place = {0};
	int error = changes ? tree_find_place(name, &place) : 0;
	if (changes && !error)
		error = mode ? write_host_file(&place, role, &copy, &inside->file.attributes)
			     : (int)host_result(unlinkat(place.folder, place.leaf, 0));
	bool is_whole = buffer_equal(&copy, &inside->text);
	if (!error)
		error = is_whole ? edit_forget(name) : edit_restamp(name);
	return error ? error : (changes ? SETTLE_WROTE : 0) | (is_whole ? 0 : SETTLE_HELD);
}

int git_settle(struct file_name name, enum git_role role)
{
	struct fs_gofer *gofer = name.root->gofer;
	const struct entry *entry = entry_find(&name.root->layer->entries, name.path);
	if (!entry || entry->kind == ENTRY_KEPT)
		return 0;
	SCOPED_VERSION struct version inside = {.file = NOT_FOUND}, host = {.file = NOT_FOUND};
	if (read_version(gofer, role, layer_find(name, 0, &inside.file), &inside) < 0 ||
	    read_version(gofer, role, tree_find_name(name, 0, &host.file), &host) < 0)
		return SETTLE_HELD;
	if (entry->seen != nanos_from_timespec(fs_time_to_timespec(host.file.attributes.changed)))
		return SETTLE_HELD;
	return land(name, role, &inside, &host);
}

int git_land_index(const struct found *file, struct file_name name, bool *has_landed)
{
	SCOPED_BUFFER struct buffer index = {0};
	SCOPED_PLACE struct place place = {0};
	if (entry_find(&name.root->layer->entries, name.path) ||
	    copy_to_memory(name.root->gofer, file, GIT_MAX_INDEX_SIZE, &index) < 0 ||
	    !git_index_is_harmless(&index))
		return 0;
	int error = tree_find_place(name, &place);
	if (!error)
		error = write_host_file(&place, GIT_INDEX, &index, &file->attributes);
	*has_landed = !error;
	return error;
}

static int settle_pointers_of(const struct root *root)
{
	SCOPED_STRINGS struct strings paths = {0};
	const struct entry *top = &root->layer->entries.root;
	int error = 0;
	for (const struct entry *entry = entry_next(top, top); entry && !error;
	     entry = entry_next(top, entry)) {
		if (entry->kind != ENTRY_STORED || strcmp(entry->name, ".git") != 0)
			continue;
		SCOPED_BUFFER struct buffer path = {0};
		entry_add_path(entry, &path);
		error = path.failed ? -ENOMEM : strings_add(&paths, path.data);
	}
	for (size_t i = 0; i < paths.count && error >= 0; i++) {
		struct file_name name = {root, paths.items[i]};
		SCOPED_CHANGE struct change change = {0};
		if (rules_judge(name, CHANGE_IN_PLACE, 0, &change) == 0 && change.is_checked)
			error = git_settle(name, change.git_role);
	}
	return error < 0 ? error : 0;
}

int git_settle_pointers(struct fs_gofer *gofer)
{
	int error = 0;
	for (size_t i = 0; i < gofer->policy->count && !error; i++) {
		if (gofer->roots[i].grant->access == GRANT_WRITE)
			error = settle_pointers_of(&gofer->roots[i]);
	}
	return error;
}

static size_t count_climbs(const char *text)
{
	size_t count = 0;
	for (text = strstr(text, ".."); text; text = strstr(text + strlen(".."), ".."))
		count++;
	return count;
}

static bool is_relative_symlink(const struct found *file)
{
	struct link_target target;
	return S_ISLNK(file->attributes.mode) &&
	       (tree_link_target(file->fd, &target) < 0 || target.text[0] != '/');
}

static bool config_depends_on_place(const char *text, size_t depth)
{
	SCOPED_CONFIG_READER struct config_reader reader = {.at = text};
	while (config_next_setting(&reader)) {
		const char *key = buffer_text(&reader.key), *value = buffer_text(&reader.value);
		if (strcmp(key, "core.worktree") == 0 && count_climbs(value) > depth)
			return true;
		if (git_setting_names_include(key) && !strchr("/~", value[0]))
			return true;
	}
	return reader.failed;
}

// Of the repository that a config or a pointer belongs to.
static bool has_relative_hooks(struct file_name name, enum git_role role)
{
	const struct guards *guards = &name.root->gofer->guards;
	SCOPED_MEM char *path = name_on_host(name), *folder = NULL;
	if (path && role != GIT_FILE)
		folder = name_parent(path);
	else if (!path || repository_read_pointer(guards, path, &folder) < 0)
		return true;
	return folder ? repository_has_relative_hooks(guards, folder) : role != GIT_FILE;
}

static bool depends_on_place(struct file_name name, enum git_role role, size_t depth)
{
	bool decides_hooks = role == GIT_CONFIG || role == GIT_FILE || role == GIT_COMMON;
	if (!decides_hooks && role != GIT_HOOK && role != GIT_BACK && role != GIT_ALTERNATES)
		return false;
	if (decides_hooks && has_relative_hooks(name, role))
		return true;
	SCOPED_VERSION struct version host = {.file = NOT_FOUND};
	int result = tree_find_name(name, 0, &host.file);
	if (role == GIT_HOOK)
		return result < 0 || is_relative_symlink(&host.file);
	if (read_version(name.root->gofer, role, result, &host) < 0)
		return true;
	const char *text = buffer_text(&host.text);
	return role == GIT_CONFIG ? config_depends_on_place(text, depth)
				  : count_climbs(text) > depth + (role == GIT_ALTERNATES);
}

bool git_depends_on_place(struct file_name name, enum git_role role, size_t depth)
{
	const struct guards *guards = &name.root->gofer->guards;
	SCOPED_MEM char *path = name_on_host(name), *folder = path ? name_parent(path) : NULL;
	size_t shortages = guards->shortages;
	// In its new place, the next run's survey might not come across it.
	if (!folder ||
	    ((role == GIT_CONFIG || role == GIT_HOOK) && guards_have(guards, GUARD_SOURCE, folder, "")))
		return true;
	return depends_on_place(name, role, depth) || shortages != guards->shortages;
}
