// The one way to block: try, register on a queue, retry, sleep. A sleep ends at a wake-up, a deadline or a
// signal. Wake-ups may be spurious, so every sleeper rechecks its condition.
#pragma once

#include "base/clock.h"
#include "base/list.h"

struct task;

// What an interrupted handler returns, negated. None reaches the workload.
enum {
	ERESTARTSYS = 512,     // restarts unless a handler without SA_RESTART runs
	ERESTARTNOINTR,        // always restarts
	ERESTARTNOHAND,        // restarts unless a handler runs
	ERESTART_RESTARTBLOCK, // the same, but goes on through the task's restart block
};

#undef WAIT_ANY // libc has one that means any child
#define WAIT_ANY UINT32_MAX

// Zeroed means empty.
struct wait_queue {
	struct list waiters;
};

struct waiter {
	struct list_node link;
	uint32_t events;   // POLL* bits, or WAIT_ANY; POLLERR and POLLHUP always match
	struct task *task; // woken if there is no callback
	// Must not sleep, and may remove only its own waiter.
	void (*callback)(struct waiter *waiter, uint32_t events);
};

void wait_queue_add(struct wait_queue *queue, struct waiter *waiter);
// Does nothing to a waiter that is on no queue.
void wait_queue_remove(struct waiter *waiter);
#define SCOPED_WAITER __attribute__((cleanup(wait_queue_remove)))
// Wakes every waiter that wants one of `events`. They stay registered.
void wait_queue_wake(struct wait_queue *queue, uint32_t events);

// Sleeps: 0 when woken, -ETIMEDOUT at the deadline, -ERESTARTSYS when a signal is deliverable.
MUST_CHECK int task_block(struct task *task, nanos deadline);
void task_wake(struct task *task);
// Registers, sleeps and leaves. Right only if the lock was held since the caller tested its condition.
MUST_CHECK int wait_on(struct task *task, struct wait_queue *queue, uint32_t events, nanos deadline);
