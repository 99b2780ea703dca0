// The arguments and the environment of a new program, collected within Linux's limits: too much gives -E2BIG.
#pragma once

#include "base/buffer.h"
#include "sentry/mm/user.h"

// Strings one after another, each with its NUL, as they will lie on the stack.
struct packed_strings {
	struct buffer text;
	size_t count;
};

struct exec_arguments {
	struct packed_strings arguments; // never empty, once collected
	struct packed_strings environment;
	size_t limit; // on the strings and their pointers together
};

// Both fill a zeroed struct, which is to be released even after a failure. The lists end with a null pointer.
MUST_CHECK int exec_arguments_from_user(struct exec_arguments *out, struct task *task, struct uaddr arguments,
					struct uaddr environment);
MUST_CHECK int exec_arguments_from_lists(struct exec_arguments *out, struct task *task,
					 char *const *arguments, char *const *environment);
// Puts those of `words` that are not NULL in the place of the first argument.
MUST_CHECK int exec_arguments_replace_first(struct exec_arguments *all, const char *const *words,
					    size_t count);
void exec_arguments_release(struct exec_arguments *all);
