#include "gofer/fs/rules.h"

#include <sys/xattr.h>
#include <unistd.h>
// After glibc's header, with which it would clash.
#include <linux/xattr.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/fs/git/folders.h"
#include "gofer/fs/guard/links.h"
#include "gofer/fs/guarded.h"
#include "gofer/fs/nesting.h"
#include "gofer/wire/report.h"
#include "policy/file_rules.h"

static bool may_be_folder(mode_t type)
{
	return !type || S_ISDIR(type);
}

static void report_denial(const char *path, const char *op, struct file_rule rule)
{
	if (!report_is_wanted(REPORT_DENY))
		return;
	// Only what is denied by default can be lifted by a flag.
	SCOPED_MEM char *fix = rule.is_built_in ? mem_printf("--undeny-path %s", path) : NULL;
	report_send(
		&(struct report){REPORT_DENY, .op = op, .target = path, .rule = "files.deny", .fix = fix});
}

int rules_check_denial(const struct fs_gofer *gofer, const char *path, mode_t type, const char *op)
{
	struct file_rule rule = file_rule_denying(gofer->policy, path, may_be_folder(type));
	if (!rule.text)
		return 0;
	report_denial(path, op, rule);
	return -EACCES;
}

bool rules_may_deny_in(const struct file_policy *policy, const struct grant *grant)
{
	return grant->is_folder ? file_rules_may_deny_below(policy, grant->path)
				: file_rule_denying(policy, grant->path, false).text != NULL;
}

static bool may_have_moved(const struct root *root)
{
	return root->may_deny && root_is_staged(root) && layer_is_in_use(root);
}

// What a staged move shows under a new name is still the host's file under the old one, where the host may
// since have put a denied file. Gives that host path, or NULL.
static int find_origin(struct file_name name, char **out)
{
	SCOPED_SPOT struct spot spot = {0};
	int error = layer_locate(name, &spot);
	const char *origin = error ? NULL : spot_on_host(&spot);
	struct fs_attributes file;
	if (!origin || strcmp(origin, name.path) == 0 || layer_stat(name, &file) < 0)
		return error == -ENOMEM ? error : 0;
	*out = name_on_host((struct file_name){name.root, origin});
	return *out ? 0 : -ENOMEM;
}

static int check_origin(struct file_name name, mode_t type, const char *op)
{
	SCOPED_MEM char *origin = NULL;
	int error = may_have_moved(name.root) ? find_origin(name, &origin) : 0;
	return origin ? rules_check_denial(name.root->gofer, origin, type, op) : error;
}

bool rules_hide_target(struct file_name name)
{
	struct fs_gofer *gofer = name.root->gofer;
	if (!name.root->may_deny)
		return false;
	SCOPED_MEM char *path = name_on_host(name), *origin = NULL;
	int error = path ? 0 : -ENOMEM;
	if (path && may_have_moved(name.root)) {
		pthread_rwlock_rdlock(&gofer->names);
		error = find_origin(name, &origin);
		pthread_rwlock_unlock(&gofer->names);
	}
	return error || file_rule_denying(gofer->policy, path, true).text ||
	       (origin && file_rule_denying(gofer->policy, origin, true).text);
}

// A symlink may stand for a folder.
static mode_t type_for_denial(const struct found *file)
{
	return S_ISLNK(file->attributes.mode) ? 0 : file->attributes.mode;
}

static int check_reading(struct file_name name, const struct found *file)
{
	SCOPED_MEM char *path = name_on_host(name);
	return path ? rules_check_denial(name.root->gofer, path, type_for_denial(file), "read") : -ENOMEM;
}

static int find_on_host(const struct object *object, enum purpose purpose, struct found *out)
{
	if (purpose < TO_OPEN || rules_hide_target(object->name))
		return tree_find_name(object->name, object->inode, out);
	return tree_find_opened(object->name, object->inode, purpose == TO_LIST ? S_IFDIR : S_IFREG, out);
}

static int find_name(struct fs_gofer *gofer, const struct object *object, enum purpose purpose,
		     struct found *out)
{
	if (!layer_is_in_use(object->name.root))
		return find_on_host(object, purpose, out);
	pthread_rwlock_rdlock(&gofer->names);
	int error = layer_find(object->name, object->inode, out);
	if (!error && purpose != TO_LOOK)
		error = check_origin(object->name, type_for_denial(out), "read");
	pthread_rwlock_unlock(&gofer->names);
	return error;
}

int rules_find(struct fs_gofer *gofer, const struct object *object, enum purpose purpose, struct found *out)
{
	if (object->handle)
		return tree_find_handle(gofer, object->handle, out);
	SCOPED_FOUND struct found found = NOT_FOUND;
	int error = find_name(gofer, object, purpose, &found);
	if (!error && purpose != TO_LOOK && object->name.root->may_deny)
		error = check_reading(object->name, &found);
	if (error)
		return error;
	*out = found;
	found.fd = -1;
	return 0;
}

void change_release(struct change *change)
{
	mem_free(TAKE(change->host_path));
	place_release(&change->place);
}

bool rules_protect(const struct fs_gofer *gofer, const char *path, mode_t type)
{
	return guards_protect(&gofer->guards, path, type);
}

static int check_access(const struct change *change, enum change_kind kind, mode_t type)
{
	const struct root *root = change->name.root;
	const struct file_policy *policy = root->gofer->policy;
	int error = root->may_deny ? rules_check_denial(root->gofer, change->host_path, type, "write") : 0;
	if (!error)
		error = check_origin(change->name, type, "write");
	if (error)
		return error;
	if (!root->layer || file_policy_access(policy, root->grant, change->host_path) != root->grant->access)
		return -EROFS;
	return kind == CHANGE_NAME && file_policy_holds_grant(policy, change->host_path) ? -EBUSY : 0;
}

static int judge_git_name(struct change *change, enum change_kind kind, mode_t type)
{
	struct fs_gofer *gofer = change->name.root->gofer;
	if (kind != CHANGE_IN_PLACE && git_marker_of(change->host_path)) {
		int error = gofer->names_are_exclusive ? git_folders_note_marker(change->name)
						       : RULES_NEED_EXCLUSIVE;
		if (error)
			return error;
	}
	struct fs_attributes present;
	if (!type && git_may_concern(change->host_path) && layer_stat(change->name, &present) == 0)
		type = present.mode & S_IFMT;
	change->git_role = git_folders_name(gofer, change->host_path, type).role;
	change->is_protected = change->git_role != GIT_PLAIN;
	change->is_checked = change->is_protected && change->git_role != GIT_HOOK && *change->name.path;
	return 0;
}

// In a write grant.
static int judge_holding(struct change *change, enum change_kind kind, mode_t type)
{
	const struct root *root = change->name.root;
	struct fs_gofer *gofer = root->gofer;
	const char *slash = strrchr(change->name.path, '/');
	int error = guarded_survey(change->name, slash ? (size_t)(slash - change->name.path) : 0);
	SCOPED_SPOT struct spot spot = {0};
	if (!error && layer_is_in_use(root))
		error = layer_locate(change->name, &spot);
	if (error)
		return error;
	const struct entry *entry = spot.entry;
	bool is_held = entry && (entry->kind != ENTRY_KEPT ||
				 (kind == CHANGE_NAME && !list_is_empty(&entry->children)));
	change->is_protected = spot.is_in_stored_folder || rules_protect(gofer, change->host_path, type);
	if (!change->is_protected && root->grant->role != GRANT_UNGUARDED)
		error = judge_git_name(change, kind, type);
	change->is_stored = is_held || change->is_protected;
	return error;
}

static int find_place(struct change *change, enum change_kind kind)
{
	const struct root *root = change->name.root;
	if ((kind == CHANGE_IN_PLACE || kind == CHANGE_CREATE) && !root->holds_narrower_grant)
		return 0;
	int error = tree_find_place(change->name, &change->place);
	if (!error && root->holds_narrower_grant)
		error = nesting_check(root->gofer, &change->place, kind == CHANGE_NAME);
	return error;
}

int rules_judge(struct file_name name, enum change_kind kind, mode_t type, struct change *out)
{
	bool is_exclusive = name.root->gofer->names_are_exclusive;
	if (root_is_staged(name.root) && !is_exclusive)
		return RULES_NEED_EXCLUSIVE;
	SCOPED_CHANGE struct change change = {name, name_on_host(name), root_is_staged(name.root),
					      .place.folder = -1};
	int error = change.host_path ? check_access(&change, kind, type) : -ENOMEM;
	if (!error && !change.is_stored && file_policy_may_hold(name.root->gofer->policy, name.root->grant))
		error = judge_holding(&change, kind, type);
	if (!error && !change.is_stored)
		error = find_place(&change, kind);
	if (error || (change.is_stored && !is_exclusive))
		return error ? error : RULES_NEED_EXCLUSIVE;
	*out = change;
	change = (struct change){0};
	return 0;
}

int rules_judge_symlink(struct change *change, const char *text)
{
	struct fs_gofer *gofer = change->name.root->gofer;
	if (change->is_stored || !links_may_matter(&gofer->guards, change->host_path, text))
		return 0;
	int verdict = gofer->names_are_exclusive ? links_judge(&gofer->guards, change->host_path, text)
						 : RULES_NEED_EXCLUSIVE;
	change->is_stored = verdict > 0;
	return verdict < 0 ? verdict : 0;
}

int rules_judge_symlink_like(struct change *change, struct file_name source)
{
	SCOPED_FOUND struct found link = NOT_FOUND;
	struct link_target target;
	int error = layer_find(source, 0, &link);
	if (!error)
		error = tree_link_target(link.fd, &target);
	return error ? error : rules_judge_symlink(change, target.text);
}

int rules_check_mode(const struct change *folder, mode_t mode)
{
	const struct root *root = folder->name.root;
	if ((mode & GUARD_OPEN_MODE) == GUARD_OPEN_MODE ||
	    !file_policy_may_hold(root->gofer->policy, root->grant))
		return 0;
	// A folder that is closed can no longer be surveyed.
	int error = guarded_survey(folder->name, strlen(folder->name.path));
	return !error && guards_forbid_mode(&root->gofer->guards, folder->host_path, mode) ? -EPERM : error;
}

int rules_disarm(struct found *file)
{
	if (!S_ISREG(file->attributes.mode))
		return 0;
	struct descriptor_path path = tree_path_of(file->fd);
	// Setting the size makes the host drop a file's capabilities, for which we lack the privilege.
	bool has_capabilities = getxattr(path.text, XATTR_NAME_CAPS, NULL, 0) >= 0;
	int error = has_capabilities ? tree_set_size(file->fd, (off_t)file->attributes.size) : 0;
	if (error)
		return error;
	if (!(file->attributes.mode & (S_ISUID | S_ISGID)))
		return 0;
	file->attributes.mode &= ~(uint32_t)(S_ISUID | S_ISGID);
	return tree_set_mode(file->fd, tree_mode(file->attributes.mode));
}
