// epoll: a set of watched files with a list of those that may be ready, so that a wait costs only as much as
// there are events.
#pragma once

#include <sys/epoll.h>

#include "sentry/vfs/file.h"

MUST_CHECK int epoll_open(struct task *task, struct file **out);
bool file_is_epoll(const struct file *file);
// `operation` is EPOLL_CTL_*; `fd` is the number under which the caller knows `target`.
MUST_CHECK int epoll_control(struct file *epoll, struct task *task, int operation, int fd,
			     struct file *target, const struct epoll_event *event);
// Stores up to `capacity` events and gives their count: 0 at the deadline, -EINTR for a signal.
MUST_CHECK long epoll_collect(struct file *epoll, struct task *task, struct uaddr events, int capacity,
			      nanos deadline);

// Takes a file out of every set that watches it. Called after its last reference, before its release. Does
// not sleep.
void epoll_forget_file(struct file *file);
