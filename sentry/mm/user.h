// Copies to and from the workload's memory. Each gives 0 or -EFAULT unless it says otherwise. None sleeps.
#pragma once

#include "base/macros.h"

struct task;

// An address in the workload. It is a struct so that it cannot be dereferenced.
struct uaddr {
	uint64_t value;
};

static inline struct uaddr uaddr_of(uint64_t value)
{
	return (struct uaddr){value};
}

// May wrap: the copy functions check the range.
static inline struct uaddr uaddr_add(struct uaddr address, uint64_t offset)
{
	return (struct uaddr){address.value + offset};
}

static inline bool uaddr_is_null(struct uaddr address)
{
	return address.value == 0;
}

// For the arguments and results of the syscall that `task` itself is in. Reads may be as old as the call, and
// other tasks may see writes only when it returns.
MUST_CHECK int copy_from_user(struct task *task, void *data, struct uaddr from, size_t size);
MUST_CHECK int copy_to_user(struct task *task, struct uaddr to, const void *data, size_t size);
// Gives the length without the NUL, -EFAULT, or -ENAMETOOLONG if there is no NUL within `capacity`.
MUST_CHECK long copy_string_from_user(struct task *task, char *text, struct uaddr from, size_t capacity);

// For words that other tasks watch, such as futexes and thread ids, and for another task's memory.
MUST_CHECK int copy_from_user_now(struct task *task, void *data, struct uaddr from, size_t size);
MUST_CHECK int copy_to_user_now(struct task *task, struct uaddr to, const void *data, size_t size);
