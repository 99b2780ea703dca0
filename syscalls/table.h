// The list in syscalls/table/, indexed by number, for the dispatcher and the tracer.
#pragma once

#include "syscalls/syscall.h"

// No listed number reaches this.
#define SYSCALL_LIMIT 512

// How the tracer shows a call; all.def explains the format. The name is empty for a number that is not
// listed.
struct syscall_description {
	char name[24];
	char format[10];
};

const struct syscall_description *syscall_describe(uint64_t number);
// Runs the handler, or gives the errno of a call that is absent.
long syscall_invoke(struct task *task, uint64_t number, const struct syscall_args *args);
