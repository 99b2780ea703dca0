// Paths that are protected because something protected leads to them: the target of a symlink with a
// protected name, and the hooks and includes that a repository's config names. They are learnt in three ways,
// since a whole tree is never scanned: by a short survey of the write grants at the run's first change, by
// one of the folders that lead to each change, and from every symlink that the workload meets. The list only
// grows, and takes no lock.
#pragma once

#include "gofer/fs/name.h"

// Whether a change to that host path, for a file of that type, must be held.
bool guarded_covers(const struct fs_gofer *gofer, const char *path, mode_t type);

// Call it, under the gofer's `names` lock, before a change to the host in the folder at the first `length`
// bytes of the name. It may give RULES_NEED_EXCLUSIVE.
MUST_CHECK int guarded_survey(struct file_name name, size_t length);
// The host has this symlink.
MUST_CHECK int guarded_note_symlink(struct file_name name, const char *target);
// A checked pointer leads to this host path, so no symlink may take its place, or that of a folder above it.
MUST_CHECK int guarded_pin(struct fs_gofer *gofer, const char *path);
// A folder is about to move, and with it the relative pointers in it and what they lead to.
MUST_CHECK int guarded_copy_pins(struct fs_gofer *gofer, const char *from, const char *to);

void guarded_forget(struct fs_gofer *gofer);
