// Which thread takes a pending signal. One thread is alerted for each signal sent to a process, and the
// others go on undisturbed; when that thread cannot take it after all, another is alerted.
#pragma once

#include "sentry/task/signal.h"

// Makes the task leave its call or the workload soon, and look at its signals.
void signal_alert(struct task *task);
// Works out afresh whether the task itself has something to look at.
void signal_recheck(struct task *task);
// Alerts other threads for those of `signals` that are pending for the process.
void signal_hand_over(struct task *task, signal_set signals);

// For the task itself or its process, blocked or not.
signal_set signals_waiting(const struct task *task);
// Takes the first of the `wanted` signals, and gives its number; 0 if none is pending.
int signal_take(struct task *task, signal_set wanted, siginfo_t *info);
// From the process and all its threads.
void signal_discard(struct process *process, signal_set signals);
// For a fault: sends a signal that the task can neither block nor ignore.
void signal_force(struct task *task, const siginfo_t *info);

// sigtimedwait: the signal's number, -EAGAIN at the deadline, or -EINTR. Sleeps.
MUST_CHECK int signal_await(struct task *task, signal_set wanted, siginfo_t *info, nanos deadline);
// Woken with POLLIN whenever a signal is queued for anyone.
struct wait_queue *signal_arrivals(void);
