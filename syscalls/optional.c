#include "syscalls/optional.h"

#include <string.h>

#include "platform/x86_64.h"
#include "sentry/task/signal.h"

int mask_signals_if_asked(struct task *task, struct uaddr pair)
{
	struct {
		struct uaddr address;
		uint64_t size;
	} mask = {0};
	if (!uaddr_is_null(pair) && copy_from_user(task, &mask, pair, sizeof(mask)))
		return -EFAULT;
	return signal_mask_during_call(task, mask.address, mask.size);
}

int copy_extensible_from_user(struct task *task, void *data, size_t size, struct uaddr from, size_t user_size)
{
	char bytes[GUEST_PAGE_SIZE];
	if (user_size > sizeof bytes)
		return -E2BIG;
	int error = copy_from_user(task, bytes, from, user_size);
	if (error)
		return error;
	for (size_t i = size; i < user_size; i++) {
		if (bytes[i])
			return -E2BIG;
	}
	memset(data, 0, size);
	memcpy(data, bytes, min_size(size, user_size));
	return 0;
}
