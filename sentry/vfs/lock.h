// The three kinds of advisory lock: POSIX and open-file-description locks on ranges, which meet each other,
// and flock's on whole files. Conflicts within the sandbox are settled here. Where a file can reach the host
// (file_ops.lock_host), the sandbox holds the union of its locks there, as one holder. Everything may sleep.
#pragma once

#include "sentry/vfs/fd_table.h"

// fcntl's F_GETLK, F_SETLK and F_SETLKW, and their F_OFD_ twins. `fd` is how the task knows the file.
MUST_CHECK int lock_test_range(struct file *file, struct task *task, int command, struct flock *request);
MUST_CHECK int lock_set_range(struct file *file, struct task *task, int fd, int command,
			      const struct flock *request);
// flock(2), with F_RDLCK, F_WRLCK or F_UNLCK.
MUST_CHECK int lock_set_whole(struct file *file, struct task *task, short type, bool wait);

// Drops the POSIX locks that a table holds on the file's inode, as closing any descriptor for it does.
void locks_release_owner(struct file *file, const struct fd_table *table);
// Drops the locks that the open file itself holds.
void locks_release_file(struct file *file);

// Adds the lines of /proc/locks, for the locks that are held inside. Does not sleep.
void locks_report(struct buffer *out);
