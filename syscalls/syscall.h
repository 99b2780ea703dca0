// What a handler needs: its arguments, and the prototypes that the table yields. A handler decodes, calls the
// Sentry and encodes; it returns the result or a negative errno.
#pragma once

#include <errno.h>

#include "sentry/mm/user.h"

struct syscall_args {
	uint64_t value[6];
};

static inline int arg_int(const struct syscall_args *args, int index)
{
	return (int)args->value[index];
}

static inline unsigned arg_uint(const struct syscall_args *args, int index)
{
	return (unsigned)args->value[index];
}

static inline long arg_long(const struct syscall_args *args, int index)
{
	return (long)args->value[index];
}

static inline uint64_t arg_ulong(const struct syscall_args *args, int index)
{
	return args->value[index];
}

static inline struct uaddr arg_address(const struct syscall_args *args, int index)
{
	return uaddr_of(args->value[index]);
}

#define SYSCALL(number, name, format, support, note) \
	long sys_##name(struct task *task, const struct syscall_args *args);
#define ABSENT(number, name, error, note)
#include "syscalls/table/all.def"
#undef SYSCALL
#undef ABSENT
