// System V semaphores. Each function follows its manual page.
#pragma once

#include <sys/sem.h>

#include "base/clock.h"
#include "sentry/mm/user.h"

int sem_get(struct task *task, key_t key, int count, int flags);
int sem_operate(struct task *task, int id, const struct sembuf *operations, size_t count, nanos deadline);
// `argument` is a value or an address, as the command has it.
int sem_control(struct task *task, int id, int number, int command, uint64_t argument);
