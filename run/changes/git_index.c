#include "run/changes/git_index.h"

#include <fcntl.h>
#include <git2.h>
#include <string.h>

#include "base/alloc.h"
#include "policy/path.h"
#include "run/changes/disk.h"

static bool index_equals_head(const char *git_folder)
{
	git_repository *repository = NULL;
	git_object *tree = NULL;
	git_diff *diff = NULL;
	bool is_equal =
		git_repository_open_ext(&repository, git_folder, GIT_REPOSITORY_OPEN_NO_SEARCH, NULL) == 0 &&
		git_revparse_single(&tree, repository, "HEAD^{tree}") == 0 &&
		git_diff_tree_to_index(&diff, repository, (git_tree *)tree, NULL, NULL) == 0 &&
		git_diff_num_deltas(diff) == 0;
	git_diff_free(diff);
	git_object_free(tree);
	git_repository_free(repository);
	return is_equal;
}

// Git notes every move of HEAD in this log. The rules were saved as the run began.
static bool head_has_stayed(const struct change_set *set, const char *git_folder)
{
	SCOPED_MEM char *path = path_clean(git_folder, "logs/HEAD");
	struct host_stamp log, start;
	return path && disk_stamp(AT_FDCWD, path, &log) == 0 && log.mode &&
	       disk_stamp(set->folder, CHANGES_RULES, &start) == 0 && log.changed <= start.modified;
}

void git_index_excuse(struct change_set *set)
{
	changes_for_each(change, set)
	{
		if (!change->is_conflict || !change->git_folder_length ||
		    strcmp(strrchr(change->path, '/'), "/index") != 0 || !S_ISREG(change->current.mode) ||
		    git_libgit2_init() < 0)
			continue;
		SCOPED_MEM char *git_folder = path_clean(change->path, "..");
		if (git_folder && head_has_stayed(set, git_folder) && index_equals_head(git_folder)) {
			change->is_conflict = false;
			change->before = change->current;
			set->needs_new_journal = true;
		}
		git_libgit2_shutdown();
	}
}
