// Paths as syscalls receive them: copied from the workload once, then walked.
#pragma once

#include "sentry/vfs/file.h"
#include "syscalls/syscall.h"

struct path_argument {
	struct location location; // points into `text`
	char text[PATH_MAX];
};

MUST_CHECK int path_argument_read(struct path_argument *out, struct task *task, int folder_fd,
				  struct uaddr text);
// Reads it and looks it up, with the flags of path_lookup.
MUST_CHECK int path_argument_find(struct path *out, struct task *task, int folder_fd, struct uaddr text,
				  int flags, enum purpose purpose);
// The flags of path_lookup, for a call that follows a symlink only with AT_SYMLINK_FOLLOW.
static inline int follow_if_asked(int flags)
{
	return flags & AT_SYMLINK_FOLLOW ? flags : flags | AT_SYMLINK_NOFOLLOW;
}

// Where a descriptor's file is. Refuses an O_PATH descriptor, as the calls that take one in place of a path
// do.
MUST_CHECK int path_of_descriptor(struct path *out, struct task *task, int fd);

// The file's attributes, as stat gives them.
MUST_CHECK int path_status(struct task *task, const struct path *path, struct stat *out);

// How the calls that come in threes, such as chown, lchown and fchown, name their file in the first argument.
enum naming {
	BY_PATH,
	BY_LINK,
	BY_DESCRIPTOR,
};

MUST_CHECK int path_of_first_argument(struct path *out, struct task *task, const struct syscall_args *args,
				      enum naming naming, enum purpose purpose);
