// The walk along a path, step by step, for the parts of the VFS that treat its last name specially. A
// symlink's target is spliced into the text that is left, so the walk never recurses, and a file system that
// is asked for one name sees all that will follow it.
#pragma once

#include "sentry/vfs/path.h"

struct walk {
	struct task *task;
	const struct credentials *credentials;
	int folder_fd;
	uint64_t resolve; // RESOLVE_*
	int open_flags;   // as in struct lookup
	enum purpose purpose;

	struct path root, at;
	struct name name; // the one to take next; empty if the path is only slashes
	const char *rest; // what follows it
	char *spliced;    // holds both, once a symlink has been followed
	unsigned links_followed;
	nanos now;
};

// What a step gives when it met a symlink, whose target is now what is left to walk.
#define WALK_ON 1

// The caller may then set `credentials`, `resolve`, `open_flags` and `purpose`.
struct walk walk_for(struct location location);
void walk_release(struct walk *walk);
#define SCOPED_WALK __attribute__((cleanup(walk_release)))

// Leaves `at` on the folder, which the task may search, and `name` on the path's last name.
MUST_CHECK int walk_to_parent(struct walk *walk);
// The entry for a plain `name` in `at`, mounted on or not, or -ENOENT.
MUST_CHECK int walk_find(struct walk *walk, struct dentry **out);
// The same for a name that the call needs, whose absence is recorded as a miss.
MUST_CHECK int walk_find_needed(struct walk *walk, struct dentry **out);
// Moves `at` to the last name: 0, WALK_ON or a negative errno.
MUST_CHECK int walk_last_step(struct walk *walk, bool follow);
// The whole walk, with the flags of path_lookup.
MUST_CHECK int walk_to_end(struct walk *walk, int flags);

// Whether `name` could be made or removed: it is not empty, "." or "..".
bool walk_name_is_plain(const struct walk *walk);

static inline bool walk_has_trailing_slash(const struct walk *walk)
{
	return walk->rest[0] == '/';
}
