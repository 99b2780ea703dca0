#include "sentry/task/syscall_filter.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "sentry/task/bpf.h"
#include "sentry/task/core_dump.h"
#include "sentry/task/cpu.h"
#include "sentry/task/exit.h"
#include "sentry/task/signal_routing.h"
#include "sentry/task/trace.h"

// As on Linux: over all of a task's filters, each of which counts a little extra.
#define MAX_TOTAL_LENGTH 32768
#define LENGTH_PER_FILTER 4
#define CODE_SECCOMP 1

#define KNOWN_FLAGS \
	(SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_LOG | SECCOMP_FILTER_FLAG_SPEC_ALLOW | \
	 SECCOMP_FILTER_FLAG_TSYNC_ESRCH)

struct syscall_filter {
	struct ref ref;
	struct syscall_filter *older; // owned
	size_t total_length;
	bool strict;        // there is no program
	bool reads_address; // this or an older one; only then are the registers fetched
	struct sock_filter program[];
};

struct syscall_filter *syscall_filter_get(struct syscall_filter *filter)
{
	if (filter)
		ref_get(&filter->ref);
	return filter;
}

void syscall_filter_put(struct syscall_filter *filter)
{
	while (filter && ref_put(&filter->ref)) {
		struct syscall_filter *older = filter->older;
		mem_free(filter);
		filter = older;
	}
}

int syscall_filter_mode(const struct task *task)
{
	if (!task->filter)
		return SECCOMP_MODE_DISABLED;
	return task->filter->strict ? SECCOMP_MODE_STRICT : SECCOMP_MODE_FILTER;
}

bool syscall_filter_knows_action(uint32_t action)
{
	return action == SECCOMP_RET_KILL_PROCESS || action == SECCOMP_RET_KILL_THREAD ||
	       action == SECCOMP_RET_TRAP || action == SECCOMP_RET_ERRNO || action == SECCOMP_RET_TRACE ||
	       action == SECCOMP_RET_LOG || action == SECCOMP_RET_ALLOW;
}

// ---- Installing

int syscall_filter_set_strict(struct task *task)
{
	if (task->filter)
		return -EINVAL;
	task->filter = mem_alloc(sizeof *task->filter);
	if (!task->filter)
		return -ENOMEM;
	task->filter->ref = REF_ONE;
	task->filter->strict = true;
	return 0;
}

// Checks a new filter's program, and works out the rest but for `older`.
static int complete(struct syscall_filter *filter, size_t length, const struct syscall_filter *older)
{
	if (!bpf_is_valid(filter->program, length))
		return -EINVAL;
	filter->ref = REF_ONE;
	filter->total_length = length + (older ? older->total_length + LENGTH_PER_FILTER : 0);
	filter->reads_address =
		(older && older->reads_address) ||
		bpf_reads(filter->program, length, offsetof(struct seccomp_data, instruction_pointer),
			  sizeof(uint64_t));
	return filter->total_length > MAX_TOTAL_LENGTH ? -ENOMEM : 0;
}

int syscall_filter_impose(struct task *task, const void *program, size_t size)
{
	size_t length = size / sizeof(struct sock_filter);
	if (length == 0 || length > BPF_MAXINSNS || size % sizeof(struct sock_filter))
		return -EINVAL;
	SCOPED_MEM struct syscall_filter *filter = mem_alloc(sizeof *filter + size);
	if (!filter)
		return -ENOMEM;
	memcpy(filter->program, program, size);
	int error = complete(filter, length, task->filter);
	if (error)
		return error;
	filter->older = task->filter;
	task->filter = TAKE(filter);
	return 0;
}

// Its `older` is left for the caller to set.
static int read_filter(struct task *task, struct uaddr description, struct syscall_filter **out)
{
	struct sock_fprog given;
	if (copy_from_user(task, &given, description, sizeof given))
		return -EFAULT;
	if (given.len == 0 || given.len > BPF_MAXINSNS)
		return -EINVAL;
	if (!task->no_new_privileges && !task_capable(task, CAP_SYS_ADMIN))
		return -EACCES;

	size_t size = given.len * sizeof(struct sock_filter);
	SCOPED_MEM struct syscall_filter *filter = mem_alloc(sizeof *filter + size);
	if (!filter)
		return -ENOMEM;
	if (copy_from_user(task, filter->program, uaddr_of((uintptr_t)given.filter), size))
		return given.filter ? -EFAULT : -EINVAL;
	int error = complete(filter, given.len, task->filter);
	if (error)
		return error;
	*out = TAKE(filter);
	return 0;
}

// A thread can take on another's filters only if that loses it none.
static const struct task *find_diverged_thread(const struct task *task)
{
	list_for_each(thread, &task->process->threads, struct task, thread_link) {
		const struct syscall_filter *filter = task->filter;
		while (filter && filter != thread->filter)
			filter = filter->older;
		if (filter != thread->filter && !thread->exiting)
			return thread;
	}
	return NULL;
}

static void share_with_threads(const struct task *task)
{
	list_for_each(thread, &task->process->threads, struct task, thread_link) {
		if (thread == task || thread->exiting)
			continue;
		syscall_filter_put(thread->filter);
		thread->filter = syscall_filter_get(task->filter);
		thread->no_new_privileges |= task->no_new_privileges;
	}
}

int syscall_filter_add(struct task *task, struct uaddr description, unsigned flags)
{
	if (flags & ~KNOWN_FLAGS)
		return -EINVAL;
	SCOPED_MEM struct syscall_filter *filter = NULL;
	int error = read_filter(task, description, &filter);
	if (error)
		return error;
	bool for_all = flags & SECCOMP_FILTER_FLAG_TSYNC;
	const struct task *diverged = for_all ? find_diverged_thread(task) : NULL;
	if (diverged)
		return flags & SECCOMP_FILTER_FLAG_TSYNC_ESRCH ? -ESRCH : diverged->tid;

	filter->older = task->filter;
	task->filter = TAKE(filter);
	if (for_all)
		share_with_threads(task);
	return 0;
}

// ---- Judging

// The harshest action wins, and among equals the newest filter's.
static uint32_t judge(struct task *task, const uint64_t args[6])
{
	struct seccomp_data input = {.nr = (int)task->syscall_number, .arch = MACHINE_AUDIT};
	memcpy(input.args, args, sizeof input.args);
	if (task->filter->reads_address)
		input.instruction_pointer = cpu_instruction_pointer(context_registers(task->context));

	uint32_t verdict = SECCOMP_RET_ALLOW;
	for (const struct syscall_filter *filter = task->filter; filter; filter = filter->older) {
		uint32_t result = bpf_run(filter->program, &input);
		if ((int32_t)(result & SECCOMP_RET_ACTION_FULL) <
		    (int32_t)(verdict & SECCOMP_RET_ACTION_FULL))
			verdict = result;
	}
	return verdict;
}

static siginfo_t describe_violation(struct task *task, uint16_t data)
{
	siginfo_t info = signal_from_kernel(SIGSYS);
	info.si_code = CODE_SECCOMP;
	info.si_errno = data;
	info.si_call_addr = (void *)cpu_instruction_pointer(context_registers(task->context));
	info.si_syscall = (int)task->syscall_number;
	info.si_arch = MACHINE_AUDIT;
	return info;
}

static bool enforce(struct task *task, uint32_t verdict)
{
	uint32_t action = verdict & SECCOMP_RET_ACTION_FULL;
	uint16_t data = verdict & SECCOMP_RET_DATA;
	if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
		return true;
	if (action == SECCOMP_RET_ERRNO) {
		context_set_result(task->context, -min_i64(data, SYSCALL_MAX_ERRNO));
	} else if (action == SECCOMP_RET_TRACE || action == SECCOMP_RET_USER_NOTIF) {
		context_set_result(task->context, -ENOSYS); // nobody is listening
	} else if (action == SECCOMP_RET_KILL_THREAD && task->process->live_threads > 1) {
		task_leave(task, SIGSYS);
	} else {
		siginfo_t info = describe_violation(task, data);
		context_set_result(task->context, task->syscall_number);
		if (action == SECCOMP_RET_TRAP)
			signal_force(task, &info);
		else
			core_dump_and_end(task, &info);
	}
	return false;
}

static bool strict_admits(struct task *task)
{
	int64_t number = task->syscall_number;
	if (number == SYS_read || number == SYS_write || number == SYS_exit || number == SYS_rt_sigreturn)
		return true;
	task_leave(task, SIGKILL);
	return false;
}

bool syscall_filter_admits(struct task *task, uint64_t args[6])
{
	if (task->filter->strict)
		return strict_admits(task);
	uint32_t verdict = judge(task, args);
	if ((verdict & SECCOMP_RET_ACTION_FULL) != SECCOMP_RET_TRACE || !task->tracee ||
	    !trace_filtered_syscall(task, verdict & SECCOMP_RET_DATA, args))
		return enforce(task, verdict);

	// The tracer has had its say, and the call that it left is judged again.
	if (task_is_killed(task) || task->syscall_number < 0)
		return false;
	verdict = judge(task, args);
	return (verdict & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_TRACE || enforce(task, verdict);
}
