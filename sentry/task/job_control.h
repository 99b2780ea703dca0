// Stopping and continuing a process, and what its parent hears of that and of its end. Private to
// sentry/task.
#pragma once

#include "sentry/task/task.h"

// The wait status of a process that was continued.
#define STATUS_CONTINUED 0xffff

// Tells every thread to stop, as the default action of `signal`.
void job_stop(struct process *process, int signal);
bool job_must_stop(const struct task *task);
// The calling task takes part in its process's stop. Sleeps until it is continued or killed.
void job_stay_stopped(struct task *task);
// A stop may have been waiting only for this thread, which has now exited.
void job_forget_thread(struct task *task);
void job_continue(struct process *process);
// Once nobody is left to continue a group's stopped processes, they get SIGHUP and SIGCONT.
void job_hang_up_if_orphaned(struct process_group *group);

// What a parent is told of a child with this wait status.
siginfo_t child_signal_info(const struct task *child, int signal, int status);
// Whether the process wants SIGCHLD for more than exits.
bool child_stops_are_signalled(const struct process *parent);
// Puts the process among its parent's reports, and wakes those who wait.
void child_post_report(struct process *process);
