// How a run ended, in the terms of its result.
#pragma once

#include "base/failure.h"

#define EXIT_OUT_OF_TIME 124
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNALED 128
#define EXIT_KILLED 137

enum outcome_status {
	OUTCOME_PENDING,
	OUTCOME_EXITED,
	OUTCOME_SIGNALED,
	OUTCOME_LIMIT,
	OUTCOME_DENIED,
	OUTCOME_ERROR,
};

struct outcome {
	enum outcome_status status;
	int exit_code;          // sentryrun's own
	int signal;             // if signaled
	int exec_error;         // the errno, if the command could not be executed
	const char *limit;      // the key, such as "memory"
	const char *error_code; // one word, such as "policy"
	struct failure message; // for stderr and an error's result; empty if there is nothing to add
};

// Of a command that ended by itself.
struct outcome outcome_of_wait_status(int status);
// Of one whose execution gave the positive errno `error`.
struct outcome outcome_of_exec_error(const char *name, int error);
// Of a failure or a refusal of our own.
struct outcome outcome_of_failure(const char *error_code, const struct failure *failure);
