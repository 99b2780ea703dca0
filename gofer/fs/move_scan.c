#include "gofer/fs/move_scan.h"

#include "base/alloc.h"
#include "base/strings.h"
#include "gofer/fs/git/folders.h"
#include "gofer/fs/git/settle.h"
#include "gofer/fs/guard/links.h"
#include "policy/file_rules.h"

struct scan {
	struct fs_gofer *gofer;
	const struct change *from, *to;
	bool may_deny, may_protect;
	bool found_protected;
	struct unsealed *unsealed; // the latest first
};

// A folder whose mode is widened while the scan lasts.
struct unsealed {
	struct unsealed *next;
	mode_t mode;
	char path[];
};

// Linux moves a folder that its owner may not list or enter, but we must see inside. This changes only a mode
// that the workload could have changed on the host itself; any other folder is left to fail the scan.
static int unseal(struct scan *scan, struct file_name name)
{
	SCOPED_FOUND struct found folder = NOT_FOUND;
	SCOPED_CHANGE struct change change = {0};
	if (root_is_staged(name.root) || tree_find_name(name, 0, &folder) < 0 ||
	    !S_ISDIR(folder.attributes.mode) ||
	    (folder.attributes.mode & GUARD_OPEN_MODE) == GUARD_OPEN_MODE ||
	    rules_judge(name, CHANGE_IN_PLACE, S_IFDIR, &change) < 0 || change.is_stored)
		return 0;
	size_t size = strlen(name.path) + 1;
	SCOPED_MEM struct unsealed *unsealed = mem_alloc(sizeof *unsealed + size);
	if (!unsealed)
		return -ENOMEM;
	memcpy(unsealed->path, name.path, size);
	unsealed->mode = folder.attributes.mode & ALLPERMS;
	unsealed->next = scan->unsealed;
	if (tree_set_mode(folder.fd, unsealed->mode | GUARD_OPEN_MODE) == 0)
		scan->unsealed = TAKE(unsealed);
	return 0;
}

// Inner folders come before the ones that lead to them.
static int reseal(struct scan *scan)
{
	int result = 0;
	while (scan->unsealed) {
		SCOPED_MEM struct unsealed *unsealed = scan->unsealed;
		scan->unsealed = unsealed->next;
		SCOPED_FOUND struct found folder = NOT_FOUND;
		int error =
			tree_find_name((struct file_name){scan->from->name.root, unsealed->path}, 0, &folder);
		if (!error && S_ISDIR(folder.attributes.mode))
			error = tree_set_mode(folder.fd, unsealed->mode);
		result = result ? result : error;
	}
	return result;
}

// A git folder that lies within the moved one arrives as it is, and was checked before. Only a relative
// path in it can come to mean something else.
static bool concerns_git(const struct scan *scan, const char *old_path, const char *new_path,
			 const char *rest, mode_t type)
{
	struct git_name arriving = git_folders_name(scan->gofer, new_path, type);
	if (arriving.role && arriving.folder_length < strlen(scan->to->host_path))
		return true;
	struct git_name leaving = git_folders_name(scan->gofer, old_path, type);
	if (!leaving.role || leaving.folder_length < strlen(scan->from->host_path))
		return leaving.role;
	size_t depth = 0;
	for (const char *at = rest; at < rest + strlen(rest) - strlen(old_path + leaving.folder_length); at++)
		depth += at == rest || *at == '/';
	return git_depends_on_place(name_of_host_path(scan->gofer, old_path), leaving.role, depth);
}

// Such a symlink is judged when it is moved by itself.
static bool is_notable_symlink(const struct scan *scan, const char *new_path, const char *rest)
{
	SCOPED_MEM char *path = name_join(scan->from->name.path, rest);
	SCOPED_FOUND struct found link = NOT_FOUND;
	struct link_target target;
	return !path || layer_find((struct file_name){scan->from->name.root, path}, 0, &link) < 0 ||
	       tree_link_target(link.fd, &target) < 0 ||
	       links_may_matter(&scan->gofer->guards, new_path, target.text);
}

// `rest` lies below both ends.
static int judge_item(struct scan *scan, const char *rest, mode_t type)
{
	SCOPED_MEM char *old_path = name_join(scan->from->host_path, rest);
	SCOPED_MEM char *new_path = name_join(scan->to->host_path, rest);
	if (!old_path || !new_path)
		return -ENOMEM;
	if (scan->may_deny && (rules_check_denial(scan->gofer, old_path, type, "write") < 0 ||
			       rules_check_denial(scan->gofer, new_path, type, "write") < 0))
		return -EACCES;
	if (scan->may_protect && !scan->found_protected)
		scan->found_protected = rules_protect(scan->gofer, old_path, type) ||
					rules_protect(scan->gofer, new_path, type) ||
					concerns_git(scan, old_path, new_path, rest, type) ||
					(S_ISLNK(type) && is_notable_symlink(scan, new_path, rest));
	return 0;
}

// Adds the folders in it to `waiting`.
static int scan_folder(struct scan *scan, const char *folder, struct strings *waiting)
{
	SCOPED_MEM char *path = name_join(scan->from->name.path, folder);
	SCOPED_BUFFER struct buffer names = {0};
	struct file_name name = {scan->from->name.root, path};
	int error = path ? unseal(scan, name) : -ENOMEM;
	if (!error)
		error = layer_list_names(name, &names);
	for (struct cursor cursor = cursor_over(names.data, names.length); cursor.left && !error;) {
		mode_t type = cursor_u32(&cursor);
		SCOPED_MEM char *rest = name_join(folder, cursor_string(&cursor));
		error = rest ? judge_item(scan, rest, type) : -ENOMEM;
		if (!error && S_ISDIR(type))
			error = strings_adopt(waiting, TAKE(rest));
	}
	return error;
}

// Then it is a git folder at one end only, by its name.
static bool changes_git_status(const struct scan *scan)
{
	const char *old_path = scan->from->host_path, *new_path = scan->to->host_path;
	return git_path_ends_with(old_path, strlen(old_path), ".git") !=
		       git_path_ends_with(new_path, strlen(new_path), ".git") &&
	       git_folders_has_markers(scan->gofer, old_path, strlen(old_path)) <= 0;
}

int move_scan(const struct change *from, const struct change *to)
{
	const struct root *root = from->name.root;
	const struct file_policy *policy = root->gofer->policy;
	struct scan scan = {root->gofer, from, to,
			    .may_protect =
				    !root_is_staged(root) && file_policy_may_hold(policy, root->grant)};
	scan.may_deny = root->may_deny && (file_rules_may_deny_below(policy, from->host_path) ||
					   file_rules_may_deny_below(policy, to->host_path));
	scan.found_protected = scan.may_protect && changes_git_status(&scan);

	SCOPED_STRINGS struct strings waiting = {0};
	int error = strings_add(&waiting, "");
	while (!error && waiting.count && (scan.may_deny || (scan.may_protect && !scan.found_protected))) {
		waiting.count--;
		SCOPED_MEM char *folder = TAKE(waiting.items[waiting.count]);
		error = scan_folder(&scan, folder, &waiting);
	}
	int reseal_error = reseal(&scan);
	error = error ? error : reseal_error;
	return error ? error : scan.found_protected;
}
