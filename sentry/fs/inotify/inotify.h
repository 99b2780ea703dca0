// inotify instances. A watch hears from the VFS what the workload does. Under a grant it hears of changes
// from the host instead, so that those of host processes are among them.
#pragma once

#include "sentry/vfs/file.h"

// For the whole sandbox, but for the events, which are for each instance.
#define INOTIFY_MAX_INSTANCES 1024
#define INOTIFY_MAX_WATCHES 262144
#define INOTIFY_MAX_QUEUED_EVENTS 16384

// `flags` may hold IN_NONBLOCK.
MUST_CHECK int inotify_open(int flags, struct file **out);
bool file_is_inotify(const struct file *file);
// Gives the watch's number. Sleeps.
MUST_CHECK int inotify_add(struct file *file, struct dentry *dentry, uint32_t mask);
// Sleeps.
MUST_CHECK int inotify_remove(struct file *file, int number);
