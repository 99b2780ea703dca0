#include "run/changes/git_files.h"

#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "gofer/fs/git/check.h"
#include "gofer/fs/guard/look.h"
#include "gofer/fs/guard/repository.h"
#include "policy/file_rules.h"
#include "policy/path.h"
#include "run/changes/content.h"
#include "run/changes/disk.h"

struct pointer {
	struct change_set *set;
	const char *path;
};

// The host's mode for a path, or with `after` the mode that applying would leave.
static uint32_t mode_at(const struct change_set *set, const char *path, bool after)
{
	const struct change *change = after ? change_find(set, path) : NULL;
	struct host_stamp stamp = {0};
	if (change)
		return change->after.mode;
	return disk_stamp(AT_FDCWD, path, &stamp) == 0 ? stamp.mode : 0;
}

static unsigned markers_in(const struct change_set *set, const char *path, size_t length, bool after)
{
	unsigned markers = 0;
	for (unsigned i = 0; i < GIT_MARKER_COUNT; i++) {
		SCOPED_MEM char *marker = mem_printf("%.*s/%s", (int)length, path, git_marker_names[i]);
		markers |= !marker || mode_at(set, marker, after) ? 1U << i : 0;
	}
	return markers;
}

// Some changes may land without others, so a marker counts if it is there before or after.
static bool has_markers(void *set, const char *path, size_t length)
{
	return git_markers_suffice(markers_in(set, path, length, false) |
				   markers_in(set, path, length, true));
}

size_t git_folder_length(const struct change_set *set, const char *path)
{
	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');
		if (git_path_ends_with(path, (size_t)(end - path), ".git"))
			return (size_t)(end - path);
	}
	return 0;
}

static enum git_role role_of(const struct change_set *set, const char *path, mode_t type)
{
	if (!type || file_rules_unprotect(&set->rules, path, S_ISDIR(type)))
		return GIT_PLAIN;
	return git_name_of(path, type & S_IFMT, has_markers, (void *)set).role;
}

bool git_file_has_role(const struct change_set *set, const char *path, mode_t type)
{
	return role_of(set, path, type) != GIT_PLAIN;
}

static bool leads_through_symlink(const struct change_set *set, char *path)
{
	for (char *end = path; *end;) {
		end = strchrnul(end + 1, '/');
		char kept = *end;
		*end = '\0';
		bool is_link = S_ISLNK(mode_at(set, path, false)) || S_ISLNK(mode_at(set, path, true));
		*end = kept;
		if (is_link)
			return true;
	}
	return false;
}

static bool lies_in_changed_grant(const struct change_set *set, const char *path)
{
	list_for_each(grant, &set->grants, struct replayed_grant, node)
		if (path_below(path, grant->path))
			return true;
	return false;
}

static bool may_point_to(void *context, enum git_role role, const char *target)
{
	const struct pointer *pointer = context;
	if (route_has_turn(target))
		return false;
	SCOPED_MEM char *start = path_clean(pointer->path, role == GIT_ALTERNATES ? "../.." : "..");
	SCOPED_MEM char *path = start ? path_clean(start, target) : NULL;
	if (!path || !lies_in_changed_grant(pointer->set, path) || leads_through_symlink(pointer->set, path))
		return false;
	if ((role == GIT_FILE || role == GIT_COMMON) && !has_markers(pointer->set, path, strlen(path)))
		return false;
	// Git writes into a worktree.
	if (role == GIT_CONFIG &&
	    (guards_protect(&pointer->set->guards, path, S_IFDIR) || git_folder_length(pointer->set, path) ||
	     has_markers(pointer->set, path, strlen(path))))
		return false;
	return repository_admits_pointer(&pointer->set->guards, role, pointer->path, path);
}

// Gives 1 if the checked copy is the whole, 0 if it is less, and -1 if there is none.
static int check(struct change_set *set, const struct change *change, enum git_role role,
		 struct buffer *present, struct buffer *out)
{
	SCOPED_BUFFER struct buffer wanted = {0};
	struct pointer pointer = {set, change->path};
	// What its owner cannot read, the next run cannot judge by.
	if (role == GIT_HOOK || !S_ISREG(change->after.mode) || !(change->after.mode & S_IRUSR) ||
	    (change->current.mode && !S_ISREG(change->current.mode)) ||
	    content_load(set, change, git_checked_limit(role), &wanted) < 0 ||
	    (change->current.mode &&
	     disk_read(AT_FDCWD, change->path, git_checked_limit(role), present) < 0) ||
	    !git_checked_copy(&(struct git_check){role, may_point_to, &pointer}, &wanted, present, out) ||
	    out->failed)
		return -1;
	return buffer_equal(&wanted, out);
}

// Looks through a folder of the host's for files that would be git's in the git folder that it starts at.
struct adoption {
	const struct change_set *set;
	size_t length; // of that one's path
	struct strings waiting;
	bool has_unchecked;
};

static bool is_adopted_folder(void *context, const char *path, size_t length)
{
	return length == ((struct adoption *)context)->length;
}

static int look_at_adopted(void *context, const char *folder, const char *leaf, mode_t type)
{
	struct adoption *adoption = context;
	SCOPED_MEM char *path = name_join(folder, leaf);
	if (!path)
		return -ENOMEM;
	if (S_ISDIR(type))
		return strlen(folder) > adoption->length || git_may_enter(leaf)
			       ? strings_adopt(&adoption->waiting, TAKE(path))
			       : 0;
	struct git_name name = git_name_of(path, type, is_adopted_folder, adoption);
	adoption->has_unchecked |= name.role && name.role != GIT_FILE &&
				   name.folder_length == adoption->length &&
				   !file_rules_unprotect(&adoption->set->rules, path, false);
	return 0;
}

// A new marker would turn a folder that the host has, with whatever an earlier run left in it, into a git
// folder.
static bool adopts_unchecked_files(const struct change_set *set, const struct change *change)
{
	size_t length = (size_t)(strrchr(change->path, '/') - change->path);
	if (change->current.mode || !git_marker_of(change->path) ||
	    git_path_ends_with(change->path, length, ".git") ||
	    git_markers_suffice(markers_in(set, change->path, length, false)) ||
	    !has_markers((void *)set, change->path, length))
		return false;
	struct adoption adoption = {set, .length = length};
	int result = strings_adopt(&adoption.waiting, mem_strndup(change->path, length));
	for (size_t i = 0; i < adoption.waiting.count && !result; i++)
		result = look_folder(&set->guards, adoption.waiting.items[i], look_at_adopted, &adoption);
	strings_free(&adoption.waiting);
	return result || adoption.has_unchecked;
}

// Removing a repository takes its hooks and settings with it.
static bool goes_with_its_repository(const struct change_set *set, const struct change *change)
{
	size_t length = git_name_of(change->path, change->current.mode & S_IFMT, has_markers, (void *)set)
				.folder_length;
	return !git_markers_suffice(markers_in(set, change->path, length, true));
}

bool git_file_judge(struct change_set *set, struct change *change)
{
	const struct change *parent = change_parent(set, change);
	change->adopts = (parent && parent->adopts) || adopts_unchecked_files(set, change);
	if (change->adopts)
		return true;
	enum git_role role = role_of(set, change->path, change->after.mode);
	if (role == GIT_PLAIN) {
		role = role_of(set, change->path, change->current.mode);
		return (role == GIT_HOOK || role == GIT_CONFIG) && !goes_with_its_repository(set, change);
	}
	SCOPED_BUFFER struct buffer present = {0};
	SCOPED_BUFFER struct buffer checked = {0};
	int verdict = check(set, change, role, &present, &checked);
	if (verdict == 0 && role == GIT_CONFIG && set->is_resuming && buffer_equal(&present, &checked))
		change->is_conflict = false;
	return verdict != 1;
}

bool git_file_harmless_part(struct change_set *set, const struct change *change, struct buffer *out)
{
	SCOPED_BUFFER struct buffer present = {0};
	return change->grant->is_staged && role_of(set, change->path, change->after.mode) == GIT_CONFIG &&
	       !guards_protect(&set->guards, change->path, S_IFREG) &&
	       check(set, change, GIT_CONFIG, &present, out) == 0 && !buffer_equal(&present, out);
}
