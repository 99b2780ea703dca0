// POSIX message queues. They have names of their own, outside the tree of files, and are used through
// descriptors that can be polled. Each function follows its manual page.
#pragma once

#include <mqueue.h>
#include <signal.h>

#include "base/clock.h"
#include "sentry/mm/user.h"

struct file;

struct mqueue_opening {
	const char *name; // without the leading slash
	int flags;
	mode_t mode;
	const struct mq_attr *attributes; // NULL for the defaults
};

MUST_CHECK int mqueue_open(struct task *task, const struct mqueue_opening *opening, struct file **out);
int mqueue_unlink(struct task *task, const char *name);

// The rest take a file for which this holds.
bool file_is_mqueue(const struct file *file);

struct mqueue_transfer {
	struct uaddr text;
	uint64_t size;
	unsigned priority; // set by a receive
	nanos deadline;
};

int mqueue_send(struct task *task, struct file *file, const struct mqueue_transfer *transfer);
long mqueue_receive(struct task *task, struct file *file, struct mqueue_transfer *transfer);
// A NULL event takes the process's request back. May sleep.
int mqueue_notify(struct task *task, struct file *file, const struct sigevent *event);
struct mq_attr mqueue_attributes(const struct file *file);
