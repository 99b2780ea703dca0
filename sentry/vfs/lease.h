// Leases (F_SETLEASE): an open that conflicts with one signals its holder, and waits until the holder gives
// way or its time is up. They hold within the sandbox only.
#pragma once

#include "sentry/vfs/file.h"

// `type` is F_RDLCK, F_WRLCK or F_UNLCK.
MUST_CHECK int lease_set(struct file *file, struct task *task, int fd, int type);
// While a lease is being broken, the type that it must come down to.
int lease_get(const struct file *file);
void lease_release(struct file *file);

// Before an open or a truncation. May sleep, unless `nonblocking`, which gives -EWOULDBLOCK instead.
MUST_CHECK int leases_break(struct inode *inode, struct task *task, bool writing, bool nonblocking);
