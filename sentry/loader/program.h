// A program that is ready to start: its whole address space is planned in a map of its own, and its first
// stack is built in a buffer, before anything of the old program is given up.
#pragma once

#include "sentry/loader/arguments.h"
#include "sentry/loader/elf_image.h"

struct context;

#define PROGRAM_RANDOM_BYTES 16

struct placed_image {
	struct elf_image elf; // without a file if there is none
	uint64_t bias;        // added to every address in it
};

struct program {
	struct placed_image main, interpreter;
	struct credentials *credentials; // that it is to run with
	struct mm *mm;
	uint64_t entry;
	uint64_t stack_top;
	struct buffer stack; // the bytes from mm->image.stack_start up to `stack_top`
	uint8_t random_bytes[PROGRAM_RANDOM_BYTES];
};

// Given the two images, makes the credentials, the map and the stack. `path` is what the program is told it
// was run as. Sleeps.
MUST_CHECK int program_plan(struct program *program, struct task *task, const char *path,
			    const struct exec_arguments *arguments);
// Makes the context's space hold the program and nothing else, and sets its registers. Sleeps.
MUST_CHECK int program_install(struct program *program, struct context *context, bool space_is_empty);
// May sleep.
void program_release(struct program *program);
#define SCOPED_PROGRAM __attribute__((cleanup(program_release)))
