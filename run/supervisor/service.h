// The supervisor's side of the library: reads one request, sees that run through, and answers.
// run/library/request.h has the protocol.
#pragma once

#include "run/supervisor/run.h"

struct service {
	int control, answer;
	int host; // a pidfd of the program that asks
	struct lent_descriptors lent;
	// Set in a fork of a host that attends the run, whose stderr and environment this process shares.
	const struct caller *attending;
};

// The rest of this process's life. Gives the status to exit with, which is not the run's.
int service_run(struct service service);
