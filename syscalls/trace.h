// --trace: a line on stderr for each call, in the manner of strace. A call that is slow to return, or is
// overtaken by another, is split into an "<unfinished ...>" line and a "resumed" one, so a hang shows where
// it is.
#pragma once

#include "syscalls/syscall.h"

// syscall_invoke, traced.
long trace_invoke(struct task *task, uint64_t number, const struct syscall_args *args);
