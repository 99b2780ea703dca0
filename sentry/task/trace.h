// ptrace between tasks of the sandbox: the points in a task's life where it stops for its tracer. None of it
// reaches the host. Call the tracee's side only for a task that has a `tracee`; it sleeps until resumed.
#pragma once

#include "sentry/task/reap.h"

struct clone_request;

// ---- The tracee's side

// The tracer may change the call's number, which is task->syscall_number, and its arguments. A negative
// number skips the call.
void trace_syscall_entry(struct task *task, uint64_t args[6]);
void trace_syscall_exit(struct task *task);
// For SECCOMP_RET_TRACE, like an entry; false if the tracer did not ask for that.
bool trace_filtered_syscall(struct task *task, uint16_t data, uint64_t args[6]);
// Whether to go on delivering the signal, which the tracer may have replaced.
bool trace_signal(struct task *task, siginfo_t *info);
// For its process's stop, or because trace_wants_stop.
void trace_pause(struct task *task);
// Once `child` is known, and again when a vfork has ended.
void trace_clone(struct task *parent, struct task *child, const struct clone_request *request);
void trace_vfork_done(struct task *parent, pid_t child);
// Before the task takes its leader's id. The stop comes at the end of the call. Does not sleep.
void trace_exec(struct task *task);
// Before it lets go of anything.
void trace_exiting(struct task *task);

// ---- For any task. None of these sleeps.

// Whether its tracer has asked it to stop.
bool trace_wants_stop(const struct task *task);
// Its stopped process was continued.
void trace_continued(struct task *task);
// SIGKILL ends even the stop of an exit.
void trace_killed(struct task *task);
// The thread, or for a leader its whole process, has ended with `status`.
void trace_exited(struct task *task, int status);
// The task is traced no more, without a word to the tracer.
void trace_detach(struct task *task);
// The task traces no more.
void trace_release_tracees(struct task *tracer);
// NULL if it is not traced.
struct task *trace_tracer(const struct task *task);

// As task_wait, but without waiting: a tracee's id, -EAGAIN if one may report later, or -ECHILD.
long trace_collect(struct task *task, const struct wait_request *request, struct wait_report *report);

// ---- The tracer's side

// Like mm_write on the task's memory, but while it is stopped for a tracer, read-only private pages take the
// write too. Sleeps.
size_t trace_write_memory(struct task *task, struct uaddr to, const void *data, size_t size);
// ptrace(2).
MUST_CHECK long trace_request(struct task *tracer, long request, pid_t tid, struct uaddr address,
			      struct uaddr data);
