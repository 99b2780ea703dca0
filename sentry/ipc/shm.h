// System V shared memory. A segment is an unnamed scratch file, and counts against the same capacity. Each
// function follows its manual page, and may sleep.
#pragma once

#include <sys/types.h>

#include "sentry/mm/user.h"

int shm_get(struct task *task, key_t key, uint64_t size, int flags);
long shm_attach(struct task *task, int id, uint64_t address, int flags);
int shm_detach(struct task *task, uint64_t address);
int shm_control(struct task *task, int id, int command, struct uaddr argument);
