// Opening by path, in its most general form. path.h has the everyday ones.
#pragma once

#include <linux/openat2.h>

#include "sentry/vfs/file.h"

// libc leaves this 0 on a 64-bit machine, but the kernel still reports it.
#define KERNEL_O_LARGEFILE 0100000

#define OPEN_FLAGS \
	(O_ACCMODE | O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_APPEND | O_NONBLOCK | O_SYNC | O_ASYNC | \
	 O_DIRECT | KERNEL_O_LARGEFILE | O_DIRECTORY | O_NOFOLLOW | O_NOATIME | O_CLOEXEC | O_PATH | \
	 O_TMPFILE)

// What open(2) means by its arguments: it ignores those that openat2(2) refuses.
struct open_how open_how_from(int flags, mode_t mode);
MUST_CHECK int open_how_check(const struct open_how *how);
MUST_CHECK int path_open_how(struct location location, const struct open_how *how, struct file **out);

// ---- For the VFS alone.

// Counts a file among its inode's readers or writers, until it is released.
void file_count_opener(struct file *file);
// Tells watchers of its close, which the last file_put otherwise does. Does not sleep.
void file_uncount_opener(struct file *file);
