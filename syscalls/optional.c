#include "syscalls/optional.h"

#include <string.h>

#include "platform/x86_64.h"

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
