#include "sentry/mm/atomic.h"

#include <errno.h>
#include <sys/mman.h>

#include "sentry/mm/area.h"
#include "sentry/task/task.h"

#define ATTEMPTS_MAX 10000

int user_word_update(struct task *task, struct uaddr address, word_update *update, const void *argument,
		     uint32_t *old)
{
	uint32_t value;
	const struct area *area = area_at(task->mm, address.value);
	if (!area || !(area->is.protection & PROT_WRITE) ||
	    copy_from_user_now(task, &value, address, sizeof(value)))
		return -EFAULT;

	for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
		uint32_t desired = value;
		uint32_t found = value;
		int error = update(value, argument, &desired);
		if (!error && desired != value)
			error = context_swap_word(task->context, address.value, value, desired, &found);
		if (error)
			return error;
		if (found == value) {
			*old = value;
			return 0;
		}
		value = found;
	}
	return -EAGAIN;
}
