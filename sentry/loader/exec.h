// Replacing a task's program. Everything that can be refused is checked while the old program still stands;
// a failure after that ends the process with SIGSEGV, as on Linux.
#pragma once

#include "sentry/mm/user.h"

// For the first program of a task that the Sentry made itself, whose `mm` and `context` may still be NULL.
// The lists end with NULL. Gives 0 or execve's errno; after a refusal it may be tried again. Sleeps.
MUST_CHECK int exec_program(struct task *task, const char *path, char *const *arguments,
			    char *const *environment);

// execveat. Sleeps.
MUST_CHECK int exec_from_user(struct task *task, int directory, const char *path, struct uaddr arguments,
			      struct uaddr environment, int flags);
