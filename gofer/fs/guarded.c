#include "gofer/fs/guarded.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/strings.h"
#include "gofer/fs/copy.h"
#include "gofer/fs/git/check.h"
#include "gofer/fs/git/config.h"
#include "gofer/fs/git/settings.h"
#include "gofer/fs/rules.h"
#include "policy/file_rules.h"
#include "policy/path.h"

#define MAX_GUARDED 4096
#define MAX_LINK_HOPS 16
// The survey goes breadth first, and takes about two milliseconds at most. Protected folders come on top.
#define SURVEY_FOLDERS 128
#define SURVEY_PROTECTED_FOLDERS 256

enum guard {
	GUARD_TARGET, // with all below it
	GUARD_HOP,    // a symlink on the way to a target, whose own target is not guarded for that
	GUARD_PIN,
};

struct guarded_path {
	struct guarded_path *next;
	size_t count; // with those after it
	enum guard guard;
	char path[];
};

bool guarded_covers(const struct fs_gofer *gofer, const char *path, mode_t type)
{
	for (const struct guarded_path *each = gofer->guarded; each; each = each->next) {
		if ((each->guard != GUARD_PIN && path_below(path, each->path)) ||
		    (S_ISLNK(type) && path_below(each->path, path)))
			return !file_rules_unprotect(gofer->policy, path, S_ISDIR(type));
	}
	return false;
}

static int add(struct fs_gofer *gofer, const char *path, enum guard guard)
{
	for (const struct guarded_path *each = gofer->guarded; each; each = each->next) {
		if (each->guard == guard && strcmp(each->path, path) == 0)
			return 0;
	}
	size_t size = strlen(path) + 1;
	struct guarded_path *added = mem_alloc(sizeof *added + size);
	if (!added)
		return -ENOMEM;
	memcpy(added->path, path, size);
	added->guard = guard;
	added->next = gofer->guarded;
	do {
		added->count = added->next ? added->next->count + 1 : 1;
		// The workload decides how many pointers there are, but not how many symlinks the host has.
		if (guard == GUARD_PIN && added->count > MAX_GUARDED) {
			mem_free(added);
			return -ENOSPC;
		}
	} while (!atomic_compare_exchange_weak(&gofer->guarded, &added->next, added));
	return 0;
}

int guarded_pin(struct fs_gofer *gofer, const char *path)
{
	return add(gofer, path, GUARD_PIN);
}

int guarded_copy_pins(struct fs_gofer *gofer, const char *from, const char *to)
{
	int error = 0;
	for (const struct guarded_path *each = gofer->guarded; each && !error; each = each->next) {
		const char *rest = each->guard == GUARD_PIN ? path_below(each->path, from) : NULL;
		if (!rest || !*rest)
			continue;
		SCOPED_MEM char *path = name_join(to, rest);
		error = path ? guarded_pin(gofer, path) : -ENOMEM;
	}
	return error;
}

void guarded_forget(struct fs_gofer *gofer)
{
	surveyed_forget(&gofer->surveyed);
	for (struct guarded_path *each = gofer->guarded, *next; each; each = next) {
		next = each->next;
		mem_free(each);
	}
}

static int read_host_link(const struct fs_gofer *gofer, const char *path, struct link_target *out)
{
	struct file_name name = name_of_host_path(gofer, path);
	SCOPED_FOUND struct found found = NOT_FOUND;
	int error = name.root ? tree_find_name(name, 0, &found) : -ENOENT;
	if (!error && !S_ISLNK(found.attributes.mode))
		error = -EINVAL;
	return error ? error : tree_link_target(found.fd, out);
}

// If a symlink lies on the way, guards it and puts its target in its place in `*path`. Gives 1 then.
static int follow_first_link(struct fs_gofer *gofer, char **path)
{
	for (const char *end = *path; *end;) {
		end = strchrnul(end + 1, '/');
		SCOPED_MEM char *link = mem_strndup(*path, (size_t)(end - *path));
		struct link_target target;
		if (!link)
			return -ENOMEM;
		if (read_host_link(gofer, link, &target) < 0)
			continue;
		SCOPED_MEM char *folder = name_parent(link),
				*rest = name_join(target.text, end + (*end == '/'));
		char *followed = folder && rest ? path_clean(folder, rest) : NULL;
		mem_free(*path);
		*path = followed;
		int error = followed ? add(gofer, link, GUARD_HOP) : -ENOMEM;
		return error ? error : 1;
	}
	return 0;
}

// Guards where `target` leads from `folder`, unless that would be the very tree that it lies in.
static int guard_target(struct fs_gofer *gofer, const char *folder, const char *target)
{
	SCOPED_MEM char *path = path_clean(folder, target);
	int result = path ? 1 : -ENOMEM;
	for (int hop = 0; hop < MAX_LINK_HOPS && result > 0; hop++)
		result = follow_first_link(gofer, &path);
	if (result < 0 || path_below(folder, path) || !name_of_host_path(gofer, path).root)
		return result < 0 ? result : 0;
	return add(gofer, path, GUARD_TARGET);
}

static bool has_no_markers(void *context, const char *path, size_t length)
{
	return false;
}

static bool lies_in_target(const struct fs_gofer *gofer, const char *path)
{
	for (const struct guarded_path *each = gofer->guarded; each; each = each->next) {
		if (each->guard == GUARD_TARGET && path_below(path, each->path))
			return true;
	}
	return false;
}

static bool is_protected(const struct fs_gofer *gofer, const char *path, mode_t type)
{
	return file_rule_protecting(gofer->policy, path, true).text || lies_in_target(gofer, path) ||
	       (git_name_of(path, type, has_no_markers, NULL).role &&
		!file_rules_unprotect(gofer->policy, path, false));
}

// A symlink such as .github is not protected itself, but leads to a name that is.
static int guard_second_name(struct fs_gofer *gofer, const char *link, const char *folder, const char *target)
{
	const char *second = file_rules_second_name(strrchr(link, '/') + 1);
	if (!second)
		return 0;
	SCOPED_MEM char *path = name_join(link, second), *whole_target = name_join(target, second);
	if (!path || !whole_target)
		return -ENOMEM;
	return is_protected(gofer, path, S_IFDIR) ? guard_target(gofer, folder, whole_target) : 0;
}

int guarded_note_symlink(struct file_name name, const char *target)
{
	if (name.root->grant->access != GRANT_WRITE)
		return 0;
	SCOPED_MEM char *path = name_on_host(name), *folder = path ? name_parent(path) : NULL;
	if (!folder)
		return -ENOMEM;
	// Of the symlinks in a git folder, those that stand for its data or for all of it guard nothing.
	struct fs_gofer *gofer = name.root->gofer;
	bool matters = !git_path_ends_with(path, strlen(path), ".git") && is_protected(gofer, path, S_IFREG);
	return matters ? guard_target(gofer, folder, target) : guard_second_name(gofer, path, folder, target);
}

// `folder` is named .git.
static int survey_config(struct file_name folder)
{
	struct fs_gofer *gofer = folder.root->gofer;
	SCOPED_MEM char *path = name_join(folder.path, "config"), *git_folder = name_on_host(folder);
	SCOPED_MEM char *worktree = git_folder ? name_parent(git_folder) : NULL;
	SCOPED_FOUND struct found file = NOT_FOUND;
	SCOPED_BUFFER struct buffer text = {0};
	if (!path || !worktree)
		return -ENOMEM;
	if (tree_find_name((struct file_name){folder.root, path}, 0, &file) < 0 ||
	    copy_to_memory(gofer, &file, GIT_MAX_CHECKED_SIZE, &text) < 0)
		return 0;
	SCOPED_CONFIG_READER struct config_reader reader = {.at = buffer_text(&text)};
	int error = 0;
	while (!error && config_next_setting(&reader)) {
		const char *key = buffer_text(&reader.key), *value = buffer_text(&reader.value);
		if (git_setting_names_hooks(key))
			error = guard_target(gofer, worktree, value);
		else if (git_setting_names_include(key))
			error = guard_target(gofer, git_folder, value);
	}
	return error;
}

struct survey {
	struct strings ordinary, protected; // folders, in the order of their finding
	size_t limit;                       // of the ordinary ones
};

static int survey_symlink(struct file_name name)
{
	SCOPED_FOUND struct found link = NOT_FOUND;
	struct link_target target;
	if (tree_find_name(name, 0, &link) < 0 || tree_link_target(link.fd, &target) < 0)
		return 0;
	return guarded_note_symlink(name, target.text);
}

static int survey_entry(void *context, const struct listed *listed)
{
	struct survey *survey = context;
	struct fs_attributes file = {.mode = listed->type};
	if ((!file.mode && listed_stat(listed, &file) < 0) || !(S_ISDIR(file.mode) || S_ISLNK(file.mode)))
		return 0;
	SCOPED_MEM char *path = name_join(listed->folder.path, listed->leaf);
	struct file_name name = {listed->folder.root, path};
	SCOPED_MEM char *host_path = path ? name_on_host(name) : NULL;
	if (!host_path)
		return -ENOMEM;
	if (S_ISLNK(file.mode))
		return survey_symlink(name);
	if (strcmp(listed->leaf, ".git") == 0 || is_protected(name.root->gofer, host_path, S_IFREG))
		return survey->protected.count < SURVEY_PROTECTED_FOLDERS
			       ? strings_add(&survey->protected, path)
			       : 0;
	bool is_dull = strstr(host_path, "/.git/") || strcmp(listed->leaf, "node_modules") == 0;
	return is_dull || survey->ordinary.count == survey->limit ? 0 : strings_add(&survey->ordinary, path);
}

// What cannot be read cannot be surveyed, and is passed over.
static int survey_folder(struct survey *survey, struct file_name folder)
{
	SCOPED_MEM char *path = name_on_host(folder);
	int error = path ? 0 : -ENOMEM;
	if (path && git_path_ends_with(path, strlen(path), ".git"))
		error = survey_config(folder);
	if (!error)
		error = layer_list(folder, survey_entry, survey);
	return error == -ENOMEM ? error : 0;
}

// Looks through `limit` ordinary folders from this one down, and through the protected ones in them.
static int survey_from(struct file_name top, size_t limit)
{
	struct survey survey = {.limit = limit};
	int error = strings_add(&survey.ordinary, top.path);
	for (size_t i = 0; i < survey.ordinary.count && !error; i++)
		error = survey_folder(&survey, (struct file_name){top.root, survey.ordinary.items[i]});
	for (size_t i = 0; i < survey.protected.count && !error; i++)
		error = survey_folder(&survey, (struct file_name){top.root, survey.protected.items[i]});
	bool is_whole = limit == 1 || survey.protected.count < SURVEY_PROTECTED_FOLDERS;
	for (size_t i = 0; i < survey.ordinary.count && is_whole && !error; i++)
		surveyed_add(&top.root->gofer->surveyed, top.root, survey.ordinary.items[i]);
	strings_free(&survey.ordinary);
	strings_free(&survey.protected);
	return error;
}

static int survey_grants(struct fs_gofer *gofer)
{
	int error = 0;
	for (size_t i = 0; i < gofer->policy->count && !error; i++) {
		const struct root *root = &gofer->roots[i];
		if (root->grant->access == GRANT_WRITE && root->grant->is_folder)
			error = survey_from((struct file_name){root, ""}, SURVEY_FOLDERS);
	}
	gofer->has_surveyed = !error;
	return error;
}

// Where the folder ends that follows the one which ends at `end`.
static size_t next_end(const char *path, size_t end)
{
	return (size_t)(strchrnul(path + end + 1, '/') - path);
}

// How much of a folder's path is worth a survey. No tool of the host's goes beyond PATH_MAX.
static size_t notable_length(const char *path, size_t length)
{
	size_t end = 0;
	while (end < length) {
		const char *rest = path + end + (end > 0);
		size_t next = next_end(path, end);
		if (next >= PATH_MAX || name_below(rest, ".git") || name_below(rest, "node_modules"))
			break;
		end = next;
	}
	return end;
}

// From the top down, so the folders above a surveyed one are surveyed too.
static int survey_way(struct file_name name, size_t length)
{
	for (size_t end = 0;; end = next_end(name.path, end)) {
		if (!surveyed_has(&name.root->gofer->surveyed, name.root, name.path, end)) {
			SCOPED_MEM char *path = mem_strndup(name.path, end);
			SCOPED_FOUND struct found found = NOT_FOUND;
			struct file_name folder = {name.root, path};
			if (path && tree_find_name(folder, 0, &found) < 0)
				return 0;
			int error = path ? survey_from(folder, 1) : -ENOMEM;
			if (error)
				return error;
		}
		if (end == length)
			return 0;
	}
}

int guarded_survey(struct file_name name, size_t length)
{
	struct fs_gofer *gofer = name.root->gofer;
	length = notable_length(name.path, length);
	bool knows_way =
		!name.root->grant->is_folder || surveyed_has(&gofer->surveyed, name.root, name.path, length);
	if (gofer->has_surveyed && knows_way)
		return 0;
	if (!gofer->names_are_exclusive)
		return RULES_NEED_EXCLUSIVE;
	int error = gofer->has_surveyed ? 0 : survey_grants(gofer);
	return error || knows_way ? error : survey_way(name, length);
}
