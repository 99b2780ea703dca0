#include "run/changes/protection.h"

#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "policy/file_rules.h"
#include "policy/path.h"
#include "run/changes/disk.h"
#include "run/changes/git_files.h"
#include "run/resolve/walk.h"

#define MAX_RULES_SIZE (16 * MIB)

int protection_save(int folder, const struct file_policy *files)
{
	SCOPED_BUFFER struct buffer rules = {0};
	strings_encode(&files->protect, &rules);
	strings_encode(&files->unprotect, &rules);
	strings_encode(&files->own_files, &rules);
	return disk_write(folder, CHANGES_RULES, &rules);
}

// The journal says which folders were granted, and could say so falsely.
static int protect_credentials(struct file_policy *rules)
{
	char home[PATH_MAX];
	const char *named = getenv("HOME");
	if (!named || !realpath(named, home))
		return 0;
	for (const char *const *name = credential_names; *name; name++)
		if (strings_adopt(&rules->own_files, path_clean(home, *name)) < 0)
			return -ENOMEM;
	return 0;
}

int protection_load(struct change_set *set)
{
	struct file_policy *rules = &set->rules;
	SCOPED_BUFFER struct buffer saved = {0};
	int error = list_is_empty(&set->grants)
			    ? -ENOENT
			    : disk_read(set->folder, CHANGES_RULES, MAX_RULES_SIZE, &saved);
	struct cursor cursor = cursor_over(saved.data, saved.length);
	struct strings *lists[] = {&rules->protect, &rules->unprotect, &rules->own_files};
	for (size_t i = 0; error == 0 && i < ARRAY_SIZE(lists); i++)
		error = strings_decode(&cursor, lists[i]);
	if (error < 0 && error != -ENOENT)
		return error;
	list_for_each(grant, &set->grants, struct replayed_grant, node)
		if (file_policy_add(rules, grant->path, GRANT_STAGE, grant->is_folder) < 0)
			return -ENOMEM;
	rules->changes = mem_strdup(set->path);
	return rules->changes ? protect_credentials(rules) : -ENOMEM;
}

static bool is_protected_name(const struct change_set *set, const char *path, mode_t type)
{
	if (file_rule_protecting(&set->rules, path, S_ISDIR(type)).text)
		return true;
	return S_ISLNK(type) && file_rules_guard_link(&set->rules, path);
}

static int protect_target(struct change_set *set, const char *path)
{
	if (!is_protected_name(set, path, S_IFLNK) && !git_file_has_role(set, path, S_IFLNK))
		return 0;
	SCOPED_WALK struct walk walk = {0};
	if (walk_host(path, &walk) == -ENOMEM)
		return -ENOMEM;
	// A link named .git makes its target a git folder, which is judged by its markers.
	if (walk.links.count == 0 || git_folder_length(set, walk.path) == strlen(walk.path))
		return 0;
	for (size_t i = 2; i < walk.links.count; i += 2)
		if (strings_add(&set->rules.own_files, walk.links.items[i]) < 0)
			return -ENOMEM;
	return strings_add(&set->rules.own_files, walk.path);
}

// What a protected symlink leads to is protected. Only a look at the whole grant finds those symlinks.
static int protect_targets(struct change_set *set, const struct replayed_grant *grant)
{
	FTS *tree = fts_open((char *[]){grant->path, NULL},
			     FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
	if (!tree)
		return -ENOMEM;
	int error = 0;
	for (FTSENT *found; error == 0 && (found = fts_read(tree));) {
		if (found->fts_info == FTS_D && !file_rules_may_protect_below(&set->rules, found->fts_path))
			fts_set(tree, found, FTS_SKIP);
		else if (found->fts_info != FTS_D && found->fts_info != FTS_DP)
			error = protect_target(set, found->fts_path);
	}
	fts_close(tree);
	return error;
}

static bool is_protected(const struct change_set *set, struct change *change)
{
	if (git_file_judge(set, change) || !change->grant->is_staged)
		return true;
	return (change->after.mode && is_protected_name(set, change->path, change->after.mode)) ||
	       (change->current.mode && is_protected_name(set, change->path, change->current.mode));
}

int protection_judge(struct change_set *set)
{
	const struct replayed_grant *searched = NULL;
	changes_for_each(change, set)
	{
		if (change->grant->is_staged &&
		    !(searched && path_below(change->grant->path, searched->path))) {
			searched = change->grant;
			if (protect_targets(set, searched) < 0)
				return -ENOMEM;
		}
	}
	changes_for_each(change, set)
	{
		change->git_folder_length = git_folder_length(set, change->path);
		change->is_protected = is_protected(set, change);
	}
	return 0;
}

bool protection_covers(const struct change_set *set, const char *path)
{
	SCOPED_MEM char *inside = path_clean(path, "any");
	return is_protected_name(set, path, S_IFDIR) || (inside && git_file_has_role(set, inside, S_IFREG));
}
