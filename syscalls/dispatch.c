#include "syscalls/dispatch.h"

#include <string.h>

#include "syscalls/table.h"
#include "syscalls/trace.h"

static bool tracing;

void syscall_trace_enable(void)
{
	tracing = true;
}

long syscall_dispatch(struct task *task, uint64_t number, const uint64_t args[6])
{
	struct syscall_args copy;
	memcpy(copy.value, args, sizeof copy.value);
	// Linux ignores the upper half of the number.
	uint32_t call = (uint32_t)number;
	return tracing ? trace_invoke(task, call, &copy) : syscall_invoke(task, call, &copy);
}
