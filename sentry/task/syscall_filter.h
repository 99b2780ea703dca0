// The seccomp filters that a workload puts on itself. The Sentry runs them before it answers a call; the host
// never sees them.
#pragma once

#include "sentry/task/task.h"

// Both take NULL.
struct syscall_filter *syscall_filter_get(struct syscall_filter *filter);
void syscall_filter_put(struct syscall_filter *filter);

// A SECCOMP_MODE_* value.
int syscall_filter_mode(const struct task *task);
MUST_CHECK int syscall_filter_set_strict(struct task *task);
// `description` is a struct sock_fprog. Gives 0, an error, or the id of a thread that could not follow.
MUST_CHECK int syscall_filter_add(struct task *task, struct uaddr description, unsigned flags);
// The same for a program of the Sentry's own, which takes no privilege, and a task with no other thread.
MUST_CHECK int syscall_filter_impose(struct task *task, const void *program, size_t size);
bool syscall_filter_knows_action(uint32_t action);

// Whether the task's current call is to be made. If not, this has set its result or ended the task. A tracer
// may change the call. Sleeps.
bool syscall_filter_admits(struct task *task, uint64_t args[6]);
