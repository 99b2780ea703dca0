#include "sentry/task/signal_deliver.h"

#include <errno.h>
#include <sys/syscall.h>

#include "sentry/task/core_dump.h"
#include "sentry/task/cpu.h"
#include "sentry/task/job_control.h"
#include "sentry/task/signal_action.h"
#include "sentry/task/signal_frame.h"
#include "sentry/task/signal_routing.h"
#include "sentry/task/trace.h"

void signal_restore_mask(struct task *task)
{
	if (!task->signals.restore_mask)
		return;
	task->signals.restore_mask = false;
	signal_set_mask(task, task->signals.saved_mask);
}

// `action` is that of the handler about to run, or NULL if none is.
static void settle_interrupted_call(struct task *task, const struct signal_action *action)
{
	struct registers *registers = context_registers(task->context);
	long code = -cpu_syscall_result(registers);
	if (task->syscall_number < 0 || code < ERESTARTSYS || code > ERESTART_RESTARTBLOCK)
		return;
	if (!action || code == ERESTARTNOINTR || (code == ERESTARTSYS && action->flags & SA_RESTART))
		cpu_repeat_syscall(registers, code == ERESTART_RESTARTBLOCK ? SYS_restart_syscall
									    : task->syscall_number);
	else
		cpu_set_syscall_result(registers, -EINTR);
}

static void run_handler(struct task *task, const siginfo_t *info, const struct signal_action *action)
{
	struct task_signals *signals = &task->signals;
	signal_set mask_afterwards = signals->restore_mask ? signals->saved_mask : signals->blocked;
	if (signal_frame_push(task, info, action, mask_afterwards) < 0) {
		if (info->si_signo == SIGSEGV)
			signal_action_of(task->process, SIGSEGV)->handler = HANDLER_DEFAULT;
		siginfo_t fault = signal_from_kernel(SIGSEGV);
		signal_force(task, &fault);
		return;
	}
	signals->restore_mask = false;
	if (signals->stack.flags & STACK_AUTODISARM)
		signals->stack = SIGNAL_STACK_NONE;
	signal_set itself = action->flags & SA_NODEFER ? 0 : SIGNAL_BIT(info->si_signo);
	signal_set_mask(task, signals->blocked | action->mask | itself);
}

static void act_on(struct task *task, const siginfo_t *info, bool *interrupted)
{
	struct process *process = task->process;
	switch (signal_disposition(process, info->si_signo)) {
	case DISPOSITION_IGNORE:
		return;
	case DISPOSITION_STOP:
		job_stop(process, info->si_signo);
		return;
	case DISPOSITION_TERMINATE:
		process_kill(process, info->si_signo);
		return;
	case DISPOSITION_DUMP_CORE:
		core_dump_and_end(task, info);
		return;
	case DISPOSITION_HANDLE:
		break;
	}
	struct signal_action action = *signal_action_of(process, info->si_signo);
	if (action.flags & SA_RESETHAND)
		signal_action_of(process, info->si_signo)->handler = HANDLER_DEFAULT;
	if (*interrupted)
		settle_interrupted_call(task, &action);
	*interrupted = false;
	run_handler(task, info, &action);
}

// Each step may sleep or change the mask, so the loop ends only on a pass that finds nothing to do.
void signal_deliver(struct task *task, bool interrupted)
{
	// Fetching the registers sleeps. A signal that came between the choice to restart and the restart
	// would run its handler without interrupting the call.
	if (interrupted && !task_is_killed(task))
		context_registers(task->context);
	while (!task_is_killed(task)) {
		siginfo_t info;
		if (job_must_stop(task)) {
			job_stay_stopped(task);
		} else if (trace_wants_stop(task)) {
			trace_pause(task);
		} else if (signal_take(task, ~task->signals.blocked, &info)) {
			if (!task->tracee || trace_signal(task, &info))
				act_on(task, &info, &interrupted);
		} else if (interrupted) {
			settle_interrupted_call(task, NULL);
			interrupted = false;
		} else if (task->signals.restore_mask) {
			signal_restore_mask(task);
		} else {
			task->signals.alerted = false;
			return;
		}
	}
}
