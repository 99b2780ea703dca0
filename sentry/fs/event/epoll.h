// epoll: a set of watched files with a list of those that may be ready, so that a wait costs only as much as
// there are events.
#pragma once

#include <sys/epoll.h>

#include "sentry/vfs/file.h"

// In all sets together, as fs.epoll.max_user_watches.
#define EPOLL_MAX_WATCHES 1048576

MUST_CHECK int epoll_open(struct file **out);
// Each gives -EINVAL if `file` is no epoll set.
// `operation` is EPOLL_CTL_*; `fd` is the number under which the caller knows `target`.
MUST_CHECK int epoll_control(struct file *file, struct task *task, int operation, int fd, struct file *target,
			     const struct epoll_event *event);
// Stores up to `capacity` events and gives their count: 0 at the deadline, -EINTR for a signal.
MUST_CHECK long epoll_collect(struct file *file, struct task *task, struct uaddr events, int capacity,
			      nanos deadline);
