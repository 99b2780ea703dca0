#include "sentry/task/loop.h"

#include <errno.h>

#include "sentry/mm/mm.h"
#include "sentry/mm/moved.h"
#include "sentry/shortcut/shortcut.h"
#include "sentry/task/exit.h"
#include "sentry/task/signal_deliver.h"
#include "sentry/task/signal_routing.h"
#include "sentry/task/syscall_filter.h"
#include "sentry/task/trace.h"

static syscall_dispatcher *dispatcher;

void task_loop_set_dispatcher(syscall_dispatcher *dispatch)
{
	dispatcher = dispatch;
}

// Whether the call is to be made. If not, it has its result already.
static bool admit_syscall(struct task *task, uint64_t args[6])
{
	bool was_traced = task->tracee;
	if (was_traced) {
		trace_syscall_entry(task, args);
		// It may no longer be the call that the stub saw, and the tracer may have left.
		answers_note_name(task, 0, false);
	}
	if (task_is_killed(task) || (was_traced && task->syscall_number == -1))
		return false;
	return !task->filter || syscall_filter_admits(task, args);
}

static bool make_syscall(struct task *task, const uint64_t args[6])
{
	task->registers_set = false;
	long result = dispatcher(task, (uint64_t)task->syscall_number, args);
	if (task->registers_set || task_is_killed(task))
		return false;

	context_set_result(task->context, result);
	task->last_result = result;
	bool restartable = result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK;
	if (!restartable && result != -EINTR)
		signal_restore_mask(task);
	return restartable;
}

// True if the call may have to be restarted.
static bool answer_syscall(struct task *task, struct stop *stop)
{
	if (stop->syscall.hot_site && !task->tracee && !task->filter)
		shortcut_install(task, stop->syscall.hot_site, stop->syscall.number);
	task->syscall_number = (int64_t)stop->syscall.number;
	bool interrupted = admit_syscall(task, stop->syscall.args) && make_syscall(task, stop->syscall.args);
	if (!task->tracee || task_is_killed(task))
		return interrupted;
	trace_syscall_exit(task);
	return true; // the tracer may have set any result
}

static void answer_fault(struct task *task, const struct stop *stop)
{
	if (stop->fault.signal == SIGSEGV && mm_handle_fault(task, stop->fault.address))
		return;
	if (!signal_is_valid(stop->fault.signal)) {
		process_kill(task->process, SIGKILL);
		return;
	}
	task->signals.fault_address = stop->fault.address;
	task->signals.trap_number = stop->fault.trap_number;
	task->signals.error_code = stop->fault.error_code;
	siginfo_t info = signal_from_kernel(stop->fault.signal);
	info.si_code = stop->fault.code;
	info.si_addr = (void *)stop->fault.address;
	signal_force(task, &info);
}

// True as for answer_syscall.
static bool run_once(struct task *task)
{
	struct stop stop;
	task->syscall_number = -1;
	task->idle_since_measured = false;
	task->runs++;
	task->in_workload = true;
	answers_lend(task, task->last_result);
	task->last_result = 0;
	late_change_run(task, &stop);
	task->in_workload = false;
	answers_take_back(task);
	late_change_finish(task);
	if (task_is_killed(task))
		return false;

	switch (stop.kind) {
	case STOP_SYSCALL:
		return answer_syscall(task, &stop);
	case STOP_FOREIGN_SYSCALL:
		context_set_result(task->context, -ENOSYS);
		break;
	case STOP_FAULT:
		shortcut_step_out(task);
		answer_fault(task, &stop);
		break;
	case STOP_GONE:
		process_kill(task->process, SIGKILL);
		break;
	case STOP_INTERRUPT:
		shortcut_step_out(task);
		break;
	}
	return false;
}

void task_loop(void *argument)
{
	SCOPED_TASK struct task *task = argument;
	bool interrupted = false;
	uint64_t moves = 0;
	for (;;) {
		if (interrupted || task->signals.alerted || task->signals.restore_mask) {
			late_change_finish(task);
			signal_deliver(task, interrupted);
		}
		if (task_is_killed(task))
			break;
		if (moves == mm_moves) {
			interrupted = run_once(task);
			continue;
		}
		moves = mm_moves;
		interrupted = false;
		late_change_finish(task);
		mm_follow_moves(task);
	}
	task_finish(task);
}
