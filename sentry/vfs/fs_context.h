// The current folder, root and umask, shared by the tasks that were cloned with CLONE_FS. A task has its own
// in `task->fs`.
#pragma once

#include "sentry/vfs/path.h"

struct fs_context {
	struct ref ref;
	struct path root, cwd;
	mode_t umask;
};

// At the root of the mounts. NULL if there is no memory.
MUST_CHECK struct fs_context *fs_context_new(mode_t umask);
MUST_CHECK struct fs_context *fs_context_copy(const struct fs_context *context);
struct fs_context *fs_context_get(struct fs_context *context);
// Takes NULL. May sleep.
void fs_context_put(struct fs_context *context);

// Each checks that the place is a folder which the task may search. A NULL task may search any.
MUST_CHECK int fs_context_set_cwd(struct fs_context *context, struct task *task, const struct path *path);
MUST_CHECK int fs_context_set_root(struct fs_context *context, struct task *task, const struct path *path);
// Adds what getcwd(2) gives, or fails with -ENOENT if the folder was removed.
MUST_CHECK int fs_context_format_cwd(const struct fs_context *context, struct buffer *out);
