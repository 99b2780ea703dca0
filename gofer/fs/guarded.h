// When the gofer looks for what guard/guards.h keeps. No run scans a whole tree, so it learns in three ways:
// by a bounded survey of the grants at the run's first change to the host, from the folders that lead to each
// change, and from every symlink that the workload meets.
#pragma once

#include "gofer/fs/name.h"

// For the gofer's `guards`. Outside the grants it opens only with O_PATH, to read a symlink.
MUST_CHECK int guarded_open(const struct guards *guards, const char *path, int flags);

// Call it, under the gofer's `names` lock, before a change to the host in the folder at the first `length`
// bytes of the name. It may give RULES_NEED_EXCLUSIVE.
MUST_CHECK int guarded_survey(struct file_name name, size_t length);
// The host has this symlink.
MUST_CHECK int guarded_note_symlink(struct file_name name, const char *target);

void guarded_forget(struct fs_gofer *gofer);
