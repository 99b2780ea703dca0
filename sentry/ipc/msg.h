// System V message queues. Each function follows its manual page.
#pragma once

#include <sys/types.h>

#include "sentry/mm/user.h"

// The workload's `struct msgbuf`, and the size of its text.
struct msg_buffer {
	struct uaddr address;
	uint64_t size;
};

int msg_get(struct task *task, key_t key, int flags);
int msg_send(struct task *task, int id, struct msg_buffer buffer, int flags);
long msg_receive(struct task *task, int id, struct msg_buffer buffer, long type, int flags);
int msg_control(struct task *task, int id, int command, struct uaddr argument);
