#include "syscalls/dispatch.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "sentry/account/witness.h"
#include "sentry/shortcut/answers.h"
#include "syscalls/fault_injection.h"
#include "syscalls/table.h"
#include "syscalls/trace.h"

static bool tracing, injects_faults;

void syscall_trace_enable(void)
{
	tracing = true;
	answers_forbid();
}

void syscall_faults_enable(uint64_t first)
{
	injects_faults = true;
	mem_fail_at(first);
}

static long invoke(struct task *task, uint32_t call, const struct syscall_args *args)
{
	if (FAULTS_CAN_BE_INJECTED && injects_faults && call == SYSCALL_FAIL_ALLOCATION)
		return (long)mem_fail_at(args->value[0]);
	if (FAULTS_CAN_BE_INJECTED && injects_faults && call == SYSCALL_HEAP_IN_USE)
		return (long)mem_in_use();
	return tracing ? trace_invoke(task, call, args) : syscall_invoke(task, call, args);
}

static long invoke_witnessed(struct task *task, uint32_t call, const struct syscall_args *args)
{
	struct acting acting;
	witness_begin(&acting, task);
	long result = invoke(task, call, args);
	// Every program that uses glibc tries rseq, and does as well without.
	if (result == -ENOSYS && call != SYS_rseq) {
		char number[16];
		snprintf(number, sizeof number, "%u", call);
		const char *name = syscall_describe(call)->name;
		witness_unsupported(name ? name : number);
	}
	witness_end(&acting);
	return result;
}

long syscall_dispatch(struct task *task, uint64_t number, const uint64_t args[6])
{
	struct syscall_args copy;
	memcpy(copy.value, args, sizeof copy.value);
	// Linux ignores the upper half of the number.
	uint32_t call = (uint32_t)number;
	long result = (witness_is_needed() ? invoke_witnessed : invoke)(task, call, &copy);
	report_activity();
	return result;
}
