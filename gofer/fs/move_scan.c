#include "gofer/fs/move_scan.h"

#include "base/alloc.h"
#include "base/strings.h"
#include "gofer/fs/git/folders.h"
#include "gofer/fs/git/settle.h"
#include "policy/file_rules.h"

struct scan {
	struct fs_gofer *gofer;
	const struct change *from, *to;
	bool may_deny, may_protect;
	bool found_protected;
};

// A git folder that lies within the moved one arrives as it is, and was checked before. Only a pointer that
// climbs out of the moved folder comes to mean something else.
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
	return git_may_climb(name_of_host_path(scan->gofer, old_path), leaving.role, depth);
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
					concerns_git(scan, old_path, new_path, rest, type);
	return 0;
}

// Adds the folders in it to `waiting`.
static int scan_folder(struct scan *scan, const char *folder, struct strings *waiting)
{
	SCOPED_MEM char *path = name_join(scan->from->name.path, folder);
	SCOPED_BUFFER struct buffer names = {0};
	int error =
		path ? layer_list_names((struct file_name){scan->from->name.root, path}, &names) : -ENOMEM;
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
	struct scan scan = {root->gofer, from, to, .may_protect = !root_is_staged(root)};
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
	return error ? error : scan.found_protected;
}
