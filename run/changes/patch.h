// The patch of one change, in git's format. The line differences and the binary encoding are libgit2's, which
// only sr-changes loads. Call git_libgit2_init first.
#pragma once

#include "run/changes/change_set.h"

struct patch {
	struct buffer header; // the lines that name the file
	struct buffer body;
	size_t insertions, deletions;
	bool is_binary;
	bool is_unread; // too large, or closed to us, so there is no body
};

// Whether a patch can say anything of it: folders, times and most mode bits have no place in one.
bool patch_can_show(const struct change *change);
// `out` starts zeroed. With `encodes_binary`, `git apply` can rebuild a binary file. 0 or -ENOMEM.
MUST_CHECK int patch_make(const struct change_set *set, const struct change *change, bool encodes_binary,
			  struct patch *out);
// The patch of a file that only moved.
void patch_of_move(const struct change *from, const struct change *to, struct patch *out);
void patch_free(struct patch *patch);
#define SCOPED_PATCH __attribute__((cleanup(patch_free)))
