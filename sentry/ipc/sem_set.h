// A set of System V semaphores, and the operations on it. Whoever changes a value also finishes the waiting
// operations that this makes possible, so a waiter cannot miss a value that held only for a moment.
#pragma once

#include <sys/sem.h>

#include "base/clock.h"
#include "sentry/ipc/object.h"

#define SEMAPHORE_VALUE_MAX 32767

struct semaphore {
	int value;
	pid_t last_user;
};

struct semaphore_set {
	struct ipc_object object;
	time_t operated_at;
	struct list waiting; // operations, oldest first
	struct list undos;
	size_t count;
	struct semaphore semaphores[];
};

// Does all of the operations or none, waiting if need be. Their numbers are in range. Sleeps.
MUST_CHECK int sem_set_operate(struct semaphore_set *set, struct task *task, const struct sembuf *operations,
			       size_t count, nanos deadline);
// Sets `count` values from number `first` on, and forgets what was to be undone to them.
void sem_set_assign(struct semaphore_set *set, pid_t pid, size_t first, const uint16_t *values, size_t count);
// How many tasks are held up by one semaphore: until it is zero, or else until it is larger.
int sem_set_count_waiting(const struct semaphore_set *set, int number, bool for_zero);
// Frees a set that is out of its table. Waiters get -EIDRM.
void sem_set_destroy(struct semaphore_set *set);
