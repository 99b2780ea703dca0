// The first stack of a program. Upward from the stack pointer lie argc, argv, envp, the auxiliary vector, and
// then the bytes that those point to.
#pragma once

#include "sentry/loader/program.h"

struct credentials;

// Fills program->stack for a program whose images are placed, and records the addresses in its map.
MUST_CHECK int stack_build(struct program *program, const struct credentials *credentials, const char *path,
			   const struct exec_arguments *arguments);
