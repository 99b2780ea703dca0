// F_NOTIFY: a signal when something happens in an open folder. A request belongs to the file and to the
// descriptor table that made it.
#pragma once

#include "sentry/vfs/fd_table.h"

// Adds DN_* events to the request, or cancels it if there are none.
MUST_CHECK int dnotify_request(struct file *file, struct task *task, int fd, unsigned events);
void dnotify_cancel(struct file *file, const struct fd_table *table);
