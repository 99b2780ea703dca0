// The copy of one of git's own files that the host may get: what the workload wrote, less all that would make
// git run something or lead it astray. Nothing here opens a file.
#pragma once

#include "base/buffer.h"
#include "gofer/fs/git/names.h"

#define GIT_MAX_CHECKED_SIZE (4 * MIB)
// A larger file is held whole.
size_t git_checked_limit(enum git_role role);

struct git_check {
	enum git_role role;
	// Asked of each path in the file, as it is written there; in a config, of core.worktree.
	bool (*may_point_to)(void *context, enum git_role role, const char *target);
	void *context;
};

// `wanted` is the workload's text and `present` the host's, which may be empty. A config keeps exactly those
// of the host's settings that are not known to be harmless. False if the host must keep what it has.
MUST_CHECK bool git_checked_copy(const struct git_check *check, const struct buffer *wanted,
				 const struct buffer *present, struct buffer *out);
