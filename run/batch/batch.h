// Runs the jobs of a batch, some at a time, and prints each one's result as it ends. It reads no further than
// it has room to run, and starts nothing while output is waiting, so its memory does not grow with their
// number.
#pragma once

#include "run/batch/finished.h"
#include "run/library/request.h"

struct batch_plan {
	int input;
	struct sentryrun_policy policy; // the flags and own files of every job
	const char *helper_folder;
	struct finished_ids finished;
	size_t parallel;
	size_t keep;     // bytes of a job's stdout, of its stderr, and of its collected files
	bool has_folder; // -C was given
	bool quiet;
	int parent; // a pidfd, or -1
};

// Gives the exit status. It blocks the signals that end a batch, for good.
int batch_run(const struct batch_plan *plan);
