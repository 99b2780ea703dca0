// Changing a file's mode, owner, times and size, and asking about its file system. Each function is its
// syscall, with Linux's order of checks, and may sleep.
#pragma once

#include "sentry/vfs/file.h"

MUST_CHECK int path_chmod(struct task *task, const struct path *path, mode_t mode);
// An id of -1 stays as it is.
MUST_CHECK int path_chown(struct task *task, const struct path *path, uid_t uid, gid_t gid);
// Access, then modification. Either may be UTIME_NOW or UTIME_OMIT.
MUST_CHECK int path_set_times(struct task *task, const struct path *path, const struct timespec times[2]);
MUST_CHECK int path_truncate(struct task *task, const struct path *path, off_t length);
MUST_CHECK int path_statfs(const struct path *path, struct statfs *out);

// Past RLIMIT_FSIZE, raises SIGXFSZ and gives -EFBIG.
MUST_CHECK int permit_file_size(struct task *task, uint64_t size);
// O_TRUNC, whose checks the open has made.
MUST_CHECK int file_truncate_on_open(struct file *file, struct task *task);
