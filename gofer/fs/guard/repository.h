// What a git folder on the host says of other places: its pointers, and the hooks and further settings that
// its settings name. Settings that cannot be read are passed over.
#pragma once

#include "gofer/fs/git/names.h"
#include "gofer/fs/guard/guards.h"

// The paths are absolute, but spelt as git would use them: they may have symlinks and ".." in them.
struct repository {
	struct strings hooks;     // these alone may be relative, to a worktree or to the git folder
	struct strings includes;  // files of settings
	struct strings worktrees; // those that it names itself
	struct strings pointers;  // all else
	char *common;             // the real path of the git folder that has its shared files
};

void repository_free(struct repository *repository);
#define SCOPED_REPOSITORY __attribute__((cleanup(repository_free)))

// Each gives 0 or -ENOMEM. `out` starts zeroed.
MUST_CHECK int repository_read(const struct guards *guards, const char *folder, struct repository *out);
// Reads the files in out->includes, and those that they add to it.
MUST_CHECK int repository_read_includes(const struct guards *guards, const char *folder,
					struct repository *out);
// Where a file named .git, or a symlink of that name, leads; NULL in `out` if nowhere.
MUST_CHECK int repository_read_pointer(const struct guards *guards, const char *path, char **out);

// Whether it would have other hooks if it, or its worktree, were elsewhere.
bool repository_has_relative_hooks(const struct guards *guards, const char *folder);
// A file with this role and path is about to point to `target`. That can give a repository a new worktree, in
// which its relative hooks are then guarded. False if the host has something there already.
bool repository_admits_pointer(struct guards *guards, enum git_role role, const char *path,
			       const char *target);
