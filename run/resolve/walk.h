// Follows a path before the launch, on the host or as the workload will see it. This only decides what to
// grant and what to say: the gofer opens the result again without following any symlink.
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "policy/policy.h"

struct walk {
	char path[PATH_MAX]; // clean, with no symlink; from a missing part on, as it was written
	mode_t mode;
	struct strings links; // the symlinks on the way: each one's path, then its target
};

void walk_free(struct walk *walk);
#define SCOPED_WALK __attribute__((cleanup(walk_free)))

// `path` is absolute and `out` starts zeroed. Each gives 0 or the errno of looking it up.
MUST_CHECK int walk_host(const char *path, struct walk *out);
MUST_CHECK int walk_view(const struct policy *policy, const char *path, struct walk *out);
// Follows the literal start of an absolute glob, in the view of `policy` or, if that is NULL, on the host. If
// a symlink lies on the way, `real` gets the glob as it is spelled where that leads. 0 or -ENOMEM.
MUST_CHECK int walk_glob(const struct policy *policy, const char *glob, struct walk *out,
			 struct buffer *real);
// The first symlink on the way that an earlier run with these grants could have made, or NULL.
const char *walk_find_writable_link(const struct walk *walk, const struct file_policy *files);

// The entry whose content shows at a clean path: for a tmpfs that starts as a copy, the one that it copies.
const struct view_entry *view_find_origin(const struct view *view, const char *path);
// The host's name for a clean path of the view. False if no grant serves it.
bool view_host_path(const struct policy *policy, const char *path, char out[PATH_MAX]);
// Whether a clean host path is shown at that same path.
bool view_shows_in_place(const struct policy *policy, const char *path);
