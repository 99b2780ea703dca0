// /proc, made from the Sentry's own state. Nothing in it comes from the host's /proc. Unlike on Linux,
// /proc/sys is read-only, the load averages are 0, and smaps and pagemap see resident pages only in the
// reader's own memory. tables.h lists its parts.
#pragma once

#include "sentry/vfs/inode.h"

// Gives a reference to the root, for mount_add.
MUST_CHECK int proc_filesystem_create(struct inode **out);
// The PID of an open /proc/PID folder, or 0 for any other file.
pid_t proc_folder_pid(const struct file *file);
