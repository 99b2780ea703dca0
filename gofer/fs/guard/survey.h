// Looks through host folders for what leads elsewhere: symlinks, and git's pointers and settings. What cannot
// be read is passed over, so the only errors are -ENOMEM and -ENFILE.
#pragma once

#include "gofer/fs/guard/guards.h"

// How many a run looks through at its first change.
#define SURVEY_FOLDERS 1024

struct survey_plan {
	size_t folders;       // how many ordinary ones to list, breadth first; protected ones come on top
	bool reads_index;     // of each repository that it finds, for the symlinks that git tracks
	struct strings *seen; // gets the ordinary folders if there were no more than that; may be NULL
};

MUST_CHECK int survey_tree(struct guards *guards, const char *top, struct survey_plan plan);
// The same for the repositories that lie around a grant.
MUST_CHECK int survey_above(struct guards *guards, const char *top);
// For what the gofer may not read: these files of git's settings, which hold in every repository, and the git
// folders that lie outside the written and staged grants but have a worktree in them. It lists none of those
// grants' folders. Relative paths of hooks from `settings` go to `hook_names`.
MUST_CHECK int survey_outside(struct guards *guards, const struct strings *settings,
			      struct strings *hook_names);
// The host has that symlink.
MUST_CHECK int survey_symlink(struct guards *guards, const char *path, const char *text);
