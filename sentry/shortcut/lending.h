// What the two files share that lend answers.
#pragma once

#include "platform/answers.h"
#include "sentry/shortcut/answers.h"

// Even a write that changes nothing takes the cache line from the stub's CPU.
#define LEND(field, value) \
	do { \
		__typeof__(field) lent_value = (value); \
		if ((field) != lent_value) \
			(field) = lent_value; \
	} while (0)

// ---- answers.c
// NULL if the task is lent none.
struct answers *answers_for(const struct task *task);

// ---- files.c
// Gives the offers about the file that was opened last.
uint32_t files_offer(struct task *task, struct answers *answers);
// Never sleeps.
void files_follow_note(struct task *task, const struct answer_note *note);
