// Atomic changes to a word that the workload may be changing too.
#pragma once

#include "sentry/mm/user.h"

// Works out a word's next value from its present one, or refuses with a negative errno. May be called again.
typedef int word_update(uint32_t value, const void *argument, uint32_t *result);

// Gives 0 and the value that was replaced, or the update's refusal, -EFAULT, or -EAGAIN if the word will not
// hold still. The address is aligned. Sleeps.
MUST_CHECK int user_word_update(struct task *task, struct uaddr address, word_update *update,
				const void *argument, uint32_t *old);
