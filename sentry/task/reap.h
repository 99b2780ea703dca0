// Waiting for a child to end, stop or continue.
#pragma once

#include "sentry/task/task.h"

struct wait_request {
	enum {
		WAIT_FOR_ANY,
		WAIT_FOR_PROCESS,
		WAIT_FOR_GROUP,
	} scope;
	pid_t id;
	unsigned options; // as waitid takes them
};

struct wait_report {
	int status;
	siginfo_t info;
	struct accounting used; // by the child and those it waited for
};

// The child's id, or 0 if WNOHANG found nothing to report. Sleeps.
MUST_CHECK long task_wait(struct task *task, const struct wait_request *request, struct wait_report *report);
