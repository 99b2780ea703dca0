// Arguments and results that the workload may leave out, and structs that grow with the kernel.
#pragma once

#include "syscalls/syscall.h"

// Does nothing for a null address.
MUST_CHECK static inline int copy_to_user_if_asked(struct task *task, struct uaddr to, const void *data,
						   size_t size)
{
	return uaddr_is_null(to) ? 0 : copy_to_user(task, to, data, size);
}

// signal_mask_during_call for calls that are short of arguments: `pair` holds the mask's address and size.
MUST_CHECK int mask_signals_if_asked(struct task *task, struct uaddr pair);

// Reads a struct of `user_size` bytes into one of `size`. What is missing reads as zero, and what is extra
// must be zero, or it is -E2BIG; so is more than a page.
MUST_CHECK int copy_extensible_from_user(struct task *task, void *data, size_t size, struct uaddr from,
					 size_t user_size);
