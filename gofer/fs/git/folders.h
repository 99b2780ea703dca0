// Which host folders are git's (names.h). In every one, whatever the workload wrote has been checked: a
// folder that is about to get its last marker is checked first, and one that loses a marker stays a git
// folder for the rest of the run. Call these with the gofer's `names` lock held.
#pragma once

#include "gofer/fs/git/names.h"
#include "gofer/fs/name.h"

// Of the folder at the first `length` bytes of a host path: 1, 0, or a negative errno if that cannot be told.
MUST_CHECK int git_folders_has_markers(const struct fs_gofer *gofer, const char *path, size_t length);
// As git_name_of, but GIT_PLAIN for what files.unprotect covers.
struct git_name git_folders_name(struct fs_gofer *gofer, const char *path, mode_t type);

// The marker with this name is about to come or go. The lock must be held exclusively.
MUST_CHECK int git_folders_note_marker(struct file_name marker);

void git_folders_forget(struct fs_gofer *gofer);
