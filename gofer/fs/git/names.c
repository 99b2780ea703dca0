#include "gofer/fs/git/names.h"

#include <string.h>
#include <sys/stat.h>

#include "policy/glob.h"

const char *const git_marker_names[GIT_MARKER_COUNT] = {"objects", "refs", "HEAD", "commondir"};

// The last parts of a path, innermost first, below the git folder. A last star stands for any ending.
static const struct known_file {
	const char *parts[4];
	enum git_role role;
} known_files[] = {
	{{"config"}, GIT_CONFIG},
	{{"config.worktree"}, GIT_CONFIG},
	{{"opts", "sequencer"}, GIT_CONFIG},
	{{"git-rebase-todo", "rebase-merge"}, GIT_TODO},
	{{"todo", "sequencer"}, GIT_TODO},
	{{"strategy", "rebase-merge"}, GIT_STRATEGY},
	{{"strategy", "rebase-apply"}, GIT_STRATEGY},
	{{"apply-opt", "rebase-apply"}, GIT_APPLY_OPTIONS},
	{{"BISECT_NAMES"}, GIT_BISECT_NAMES},
	{{"MERGE_RR"}, GIT_CONFLICTS},
	{{"index"}, GIT_INDEX},
	{{"sharedindex.*"}, GIT_INDEX},
	{{"commondir"}, GIT_COMMON},
	{{"gitdir"}, GIT_BACK},
	{{"alternates", "info", "objects"}, GIT_ALTERNATES},
	{{"*", "remotes"}, GIT_HOOK},
	{{"*", "branches"}, GIT_HOOK},
};

// The folders in a git folder that git itself reads and writes.
static const char *const subfolders[] = {
	"hooks",        "info",         "logs",      "objects",  "refs", "reftable", "worktrees", "modules",
	"rebase-merge", "rebase-apply", "sequencer", "rr-cache", "lfs",  "remotes",  "branches",  NULL};

// clang-format off
const char *const git_hook_names[] = {
	"applypatch-msg", "commit-msg", "fsmonitor-watchman", "p4-changelist", "p4-post-changelist",
	"p4-pre-submit", "p4-prepare-changelist", "post-applypatch", "post-checkout", "post-commit",
	"post-index-change", "post-merge", "post-receive", "post-rewrite", "post-update", "pre-applypatch",
	"pre-auto-gc", "pre-commit", "pre-merge-commit", "pre-push", "pre-rebase", "pre-receive",
	"prepare-commit-msg", "proc-receive", "push-to-checkout", "reference-transaction", "sendemail-validate",
	"update", NULL};
// clang-format on

static size_t parent_length(const char *path, size_t length)
{
	const char *slash = memrchr(path, '/', length);
	return slash ? (size_t)(slash - path) : 0;
}

// Most names differ in their first letter, which spares the full comparison.
static bool is_name(const char *part, size_t length, const char *name)
{
	uint8_t first = (uint8_t)part[0];
	return length && (first >= 0x80 || (first | 0x20) == (name[0] | 0x20)) &&
	       glob_same_name(part, length, name, strlen(name));
}

bool git_path_ends_with(const char *path, size_t length, const char *name)
{
	size_t start = parent_length(path, length) + 1;
	return start < length && is_name(path + start, length - start, name);
}

static bool is_git_folder(const char *path, size_t length, git_marker_test *has_markers, void *context)
{
	return git_path_ends_with(path, length, ".git") || has_markers(context, path, length);
}

static bool is_known_leaf(const char *leaf, size_t length, const char *name)
{
	if (name[strlen(name) - 1] != '*')
		return is_name(leaf, length, name);
	return name[0] == '*' || (((uint8_t)leaf[0] >= 0x80 || (leaf[0] | 0x20) == name[0]) &&
				  glob_matches(name, leaf, length, GLOB_IGNORE_CASE));
}

static struct git_name match_known(const char *path, git_marker_test *has_markers, void *context)
{
	const char *leaf = strrchr(path, '/') + 1;
	size_t leaf_length = strlen(leaf);
	for (const struct known_file *file = known_files; file < known_files + ARRAY_SIZE(known_files);
	     file++) {
		if (!is_known_leaf(leaf, leaf_length, file->parts[0]))
			continue;
		size_t length = (size_t)(leaf - 1 - path);
		const char *const *part = file->parts + 1;
		for (; *part && git_path_ends_with(path, length, *part); part++)
			length = parent_length(path, length);
		if (!*part && is_git_folder(path, length, has_markers, context))
			return (struct git_name){file->role, length};
	}
	return (struct git_name){GIT_PLAIN, 0};
}

// `rest` follows the name of the folder of hooks.
static bool is_hook(const char *rest, mode_t type)
{
	if (!*rest)
		return !S_ISDIR(type);
	const char *suffix = strrchr(rest, '.');
	return !S_ISREG(type) || strchr(rest + 1, '/') || !suffix || strcmp(suffix, ".sample") != 0;
}

static bool is_subfolder(const char *name, size_t length)
{
	for (const char *const *each = subfolders; *each; each++) {
		if (is_name(name, length, *each))
			return true;
	}
	return false;
}

bool git_may_enter(const char *name)
{
	return name[0] != '.';
}

// Git follows a symlink when it writes a log or a message, and so could be made to write any file. A symbolic
// ref can lead it down any other path too, but for one with a part that starts with a dot.
static struct git_name name_of_symlink(const char *path, git_marker_test *has_markers, void *context)
{
	for (const char *slash = path, *end; *slash; slash = end) {
		end = strchrnul(slash + 1, '/');
		size_t length = (size_t)(slash - path);
		bool may_be_gits =
			!*end || is_subfolder(slash + 1, (size_t)(end - slash - 1)) || !strstr(slash, "/.");
		if (may_be_gits && is_git_folder(path, length, has_markers, context))
			return (struct git_name){GIT_HOOK, length};
	}
	return (struct git_name){GIT_PLAIN, 0};
}

struct git_name git_name_of(const char *path, mode_t type, git_marker_test *has_markers, void *context)
{
	for (const char *slash = path, *end; *slash; slash = end) {
		end = strchrnul(slash + 1, '/');
		size_t length = (size_t)(slash - path);
		if (is_name(slash + 1, (size_t)(end - slash - 1), "hooks") && is_hook(end, type) &&
		    is_git_folder(path, length, has_markers, context))
			return (struct git_name){GIT_HOOK, length};
	}
	if (S_ISDIR(type))
		return (struct git_name){GIT_PLAIN, 0};
	size_t length = strlen(path);
	if (git_path_ends_with(path, length, ".git"))
		return (struct git_name){S_ISLNK(type) ? GIT_HOOK : GIT_FILE, parent_length(path, length)};
	return (S_ISLNK(type) ? name_of_symlink : match_known)(path, has_markers, context);
}

static bool assume_markers(void *context, const char *path, size_t length)
{
	return true;
}

bool git_may_concern(const char *path)
{
	// As no type at all, a path is neither a sample nor the folder of hooks.
	return git_name_of(path, 0, assume_markers, NULL).role != GIT_PLAIN;
}

unsigned git_marker_of(const char *path)
{
	const char *leaf = strrchr(path, '/') + 1;
	size_t length = strlen(leaf);
	for (unsigned i = 0; i < GIT_MARKER_COUNT; i++) {
		if (is_name(leaf, length, git_marker_names[i]))
			return 1U << i;
	}
	return 0;
}

bool git_markers_suffice(unsigned markers)
{
	return ((markers & GIT_OBJECTS) && (markers & GIT_REFS)) ||
	       ((markers & GIT_HEAD) && (markers & GIT_COMMONDIR));
}
