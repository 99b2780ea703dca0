// One process's request, made with mq_notify, to hear of the next message that finds a queue empty.
#pragma once

#include <signal.h>

#include "base/macros.h"

struct file;
struct process;
struct task;

#define NOTICE_COOKIE_SIZE 32

// Zeroed means that nobody has asked.
struct mqueue_notice {
	struct process *process;
	const struct file *through; // closing this takes the request back
	struct sigevent event;
	// For SIGEV_THREAD, the C library has a thread waiting for the cookie on a netlink socket.
	struct file *socket;
	uint8_t cookie[NOTICE_COOKIE_SIZE];
};

bool mqueue_event_is_valid(const struct sigevent *event);
// Fills a zeroed notice from a valid event.
MUST_CHECK int mqueue_notice_make(struct mqueue_notice *notice, struct task *task, const struct file *through,
				  const struct sigevent *event);
// Whether it was made by a process that still lives.
bool mqueue_notice_stands(const struct mqueue_notice *notice);
// Leaves it zeroed, after telling the process of a message from `sender`, unless that is NULL. May sleep.
void mqueue_notice_end(struct mqueue_notice *notice, const struct task *sender);
