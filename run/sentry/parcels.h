// The files that a job brings into its home before it starts, and those that are taken out when it has ended.
// Both go through the VFS, so the host's files are not involved.
#pragma once

#include "base/failure.h"
#include "run/control.h"

struct task;

// Writes job->files, and the folders that lead to them, as `task`.
MUST_CHECK int parcels_place(struct task *task, const struct job *job, const char *home,
			     struct failure *failure);
// Writes to `host_fd` each regular file that job->collect matches, as job->files are encoded, and last an
// empty name if none was left out. It follows no symlink, and relative globs stay out of other mounts.
void parcels_collect(const struct job *job, const char *home, int host_fd);
