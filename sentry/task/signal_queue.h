// The pending signals of a thread or of a process, in the order that they are taken. Private to sentry/task.
#pragma once

#include "sentry/task/signal.h"

// Adds a copy of `info`, unless it is a standard signal that is pending already. `limit` is the target's
// RLIMIT_SIGPENDING. Past that a signal loses its details or, where the sender can be told, gives -EAGAIN.
MUST_CHECK int signal_queue_add(struct signal_queue *queue, const siginfo_t *info, uint64_t limit);
void signal_queue_add_owned(struct signal_queue *queue, struct queued_signal *signal);
// Takes the first of the `wanted` signals, and gives its number; 0 if none is pending.
int signal_queue_take(struct signal_queue *queue, signal_set wanted, siginfo_t *info);
void signal_queue_discard(struct signal_queue *queue, signal_set signals);
