// What execve does to a task, apart from its memory and registers. The loader calls these in order, once it
// knows that the program can be run. If it fails after the first, it calls process_kill with SIGSEGV.
#pragma once

#include "base/macros.h"

struct context;
struct credentials;
struct mm;
struct task;

// Ends the other threads, makes the task its process's leader, and releases its robust futexes and its
// clear_child_tid word while the old memory is still there. On failure, just return the error. Sleeps.
MUST_CHECK int task_exec_begin(struct task *task);
// Gives the task its new memory and context, and drops the old ones; the context may be the one it has. Takes
// over both. Sleeps.
void task_exec_switch(struct task *task, struct mm *mm, struct context *context);
// Closes the close-on-exec descriptors, deletes POSIX timers, resets handlers and the alternate stack, takes
// over the new credentials, names the task after the last part of `path`, and releases a vfork parent. The
// call then has no result: the registers stay as the loader set them. Sleeps.
void task_exec_finish(struct task *task, const char *path, struct credentials *credentials);
