// Gives the host its checked copy (check.h) of one of git's files that is held. The copy is a new file that
// the gofer writes from its own memory. Call these with the gofer's `names` lock held exclusively.
#pragma once

#include "gofer/fs/git/names.h"
#include "gofer/fs/tree.h"

enum settle_outcome {
	SETTLE_WROTE = 1 << 0, // the host's file changed
	SETTLE_HELD = 1 << 1,  // it differs from the one inside, which stays held
};

// Gives bits of enum settle_outcome, or a negative errno. A file that the host has changed meanwhile stays
// held.
MUST_CHECK int git_settle(struct file_name name, enum git_role role);
// Spares the layer the commonest of them: gives the host a copy of this file as the index with that name, if
// it is harmless and nothing is held there.
MUST_CHECK int git_land_index(const struct found *file, struct file_name name, bool *has_landed);
// Tries again every held pointer, since git writes some before the folder they lead to is whole.
MUST_CHECK int git_settle_pointers(struct fs_gofer *gofer);
// Whether the host's file may come to mean something unchecked if it moves with the `depth` folders above its
// git folder: it is a pointer that climbs out of those, or it names hooks or settings by a relative path or
// in a place that a run can change.
bool git_depends_on_place(struct file_name name, enum git_role role, size_t depth);
