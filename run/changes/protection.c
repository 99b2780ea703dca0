#include "run/changes/protection.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "gofer/fs/guard/links.h"
#include "gofer/fs/guard/survey.h"
#include "gofer/fs/name.h"
#include "policy/file_rules.h"
#include "policy/path.h"
#include "run/changes/content.h"
#include "run/changes/disk.h"
#include "run/changes/git_files.h"

#define MAX_RULES_SIZE (16 * MIB)
#define MAX_ROUNDS 40
// The file may end after the first three. `folders` are all that the run could change, and `homes` its
// lasting one.
#define SAVED_LISTS(files, folders, homes) \
	{ \
		&(files)->protect, &(files)->unprotect, &(files)->own_files, &(files)->deny, \
			&(files)->undeny, &(files)->credentials, &(files)->hook_names, folders, homes \
	}
#define REQUIRED_LISTS 3

int protection_save(int folder, const struct file_policy *files)
{
	SCOPED_STRINGS struct strings folders = {0}, homes = {0};
	for (const struct grant *grant = files->grants; grant < files->grants + files->count; grant++)
		if (grant->access != GRANT_READ && grant->is_folder && grant->role != GRANT_SYSTEM &&
		    strings_add(grant->role == GRANT_HOME ? &homes : &folders, grant->path) < 0)
			return -ENOMEM;
	SCOPED_BUFFER struct buffer rules = {0};
	const struct strings *lists[] = SAVED_LISTS(files, &folders, &homes);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		strings_encode(lists[i], &rules);
	return disk_write(folder, CHANGES_RULES, &rules);
}

static bool overlaps_staged_grant(const struct change_set *set, const char *path)
{
	list_for_each(grant, &set->grants, struct replayed_grant, node)
		if (grant->is_staged && (path_below(path, grant->path) || path_below(grant->path, path)))
			return true;
	return false;
}

// A symlink may lead from one grant to another, whether or not that has changes. Nothing that is staged gets
// a home's exemption on the folder's word.
static int add_saved_grants(struct change_set *set, const struct strings *paths, enum grant_role role)
{
	struct file_policy *rules = &set->rules;
	for (size_t i = 0; i < paths->count; i++) {
		const char *path = paths->items[i];
		if (path[0] != '/' || !name_is_plain(path + 1))
			return -EPROTO;
		if (role == GRANT_HOME && overlaps_staged_grant(set, path))
			continue;
		if (file_policy_add(rules, path, GRANT_STAGE, true) < 0)
			return -ENOMEM;
		rules->grants[rules->count - 1].role = role;
	}
	return 0;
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
	rules->home = mem_strdup(home);
	return rules->home ? 0 : -ENOMEM;
}

static int open_on_host(const struct guards *guards, const char *path, int flags)
{
	return disk_open(AT_FDCWD, path, flags);
}

struct guards protection_guards(const struct file_policy *policy)
{
	return (struct guards){policy, .open = open_on_host};
}

int protection_load(struct change_set *set)
{
	struct file_policy *rules = &set->rules;
	SCOPED_BUFFER struct buffer saved = {0};
	int error = list_is_empty(&set->grants)
			    ? -ENOENT
			    : disk_read(set->folder, CHANGES_RULES, MAX_RULES_SIZE, &saved);
	struct cursor cursor = cursor_over(saved.data, saved.length);
	SCOPED_STRINGS struct strings folders = {0}, homes = {0};
	struct strings *lists[] = SAVED_LISTS(rules, &folders, &homes);
	for (size_t i = 0; error == 0 && i < ARRAY_SIZE(lists) && (cursor.left || i < REQUIRED_LISTS); i++)
		error = strings_decode(&cursor, lists[i]);
	if (error < 0 && error != -ENOENT)
		return error;
	if ((error = add_saved_grants(set, &folders, GRANT_PLAIN)) < 0 ||
	    (error = add_saved_grants(set, &homes, GRANT_HOME)) < 0)
		return error;
	list_for_each(grant, &set->grants, struct replayed_grant, node) {
		const struct grant *known = file_policy_deepest(rules, grant->path);
		if ((!known || strcmp(known->path, grant->path) != 0) &&
		    file_policy_add(rules, grant->path, GRANT_STAGE, grant->is_folder) < 0)
			return -ENOMEM;
	}
	set->guards = protection_guards(rules);
	rules->changes = mem_strdup(set->path);
	return rules->changes ? protect_credentials(rules) : -ENOMEM;
}

static bool has_staged_change(const struct change_set *set)
{
	changes_for_each(change, set) if (change->grant->is_staged) return true;
	return false;
}

// Unlike the gofer, this can afford a look at the whole of each grant.
int protection_survey(struct change_set *set)
{
	guards_free(&set->guards);
	size_t count = has_staged_change(set) ? set->rules.count : 0;
	int error = 0;
	for (const struct grant *grant = set->rules.grants; !error && count-- > 0; grant++) {
		error = survey_above(&set->guards, grant->path);
		if (!error && grant->role != GRANT_HOME)
			error = survey_tree(&set->guards, grant->path,
					    (struct survey_plan){.folders = SIZE_MAX});
	}
	changes_for_each(change, set)
	{
		if (S_ISDIR(change->after.mode) && change->after.mode != change->current.mode &&
		    guards_forbid_mode(&set->guards, change->path, change->after.mode))
			change->after.mode |= GUARD_OPEN_MODE;
	}
	return error;
}

static int judge_symlink(struct change_set *set, struct change *change, bool is_last_round)
{
	SCOPED_BUFFER struct buffer text = {0};
	if (content_load(set, change, PATH_MAX, &text) < 0)
		return 1;
	return is_last_round ? links_may_matter(&set->guards, change->path, buffer_text(&text))
			     : links_judge(&set->guards, change->path, buffer_text(&text));
}

// One new symlink may lead through another, so they are judged until nothing more is learnt.
static int judge_symlinks(struct change_set *set)
{
	size_t known = SIZE_MAX;
	for (int round = 1; round <= MAX_ROUNDS && known != guards_count(&set->guards); round++) {
		known = guards_count(&set->guards);
		changes_for_each(change, set)
		{
			int verdict = S_ISLNK(change->after.mode) && !change->is_protected
					      ? judge_symlink(set, change, round == MAX_ROUNDS)
					      : 0;
			if (verdict < 0)
				return verdict;
			change->is_protected |= verdict;
		}
	}
	return 0;
}

static void judge_names(struct change_set *set)
{
	changes_for_each(change, set)
	{
		const mode_t types[] = {change->after.mode & S_IFMT, change->current.mode & S_IFMT};
		for (size_t i = 0; i < ARRAY_SIZE(types) && !change->is_protected; i++)
			change->is_protected =
				types[i] && guards_protect(&set->guards, change->path, types[i]);
	}
}

int protection_judge(struct change_set *set)
{
	// Git's pointers come first, since they bear on what else is protected.
	changes_for_each(change, set)
	{
		change->git_folder_length = git_folder_length(set, change->path);
		change->is_protected = git_file_judge(set, change) || !change->grant->is_staged;
	}
	judge_names(set);
	size_t known = guards_count(&set->guards);
	int error = judge_symlinks(set);
	if (known != guards_count(&set->guards))
		judge_names(set);
	return error;
}

bool protection_covers(const struct change_set *set, const char *path)
{
	SCOPED_MEM char *inside = path_clean(path, "any");
	return guards_protect(&set->guards, path, S_IFDIR) ||
	       (inside && git_file_has_role(set, inside, S_IFREG));
}
