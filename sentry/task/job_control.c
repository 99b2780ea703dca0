#include "sentry/task/job_control.h"

#include <sys/wait.h>

#include "sentry/task/session.h"
#include "sentry/task/signal_action.h"
#include "sentry/task/signal_routing.h"
#include "sentry/task/trace.h"

siginfo_t child_signal_info(const struct task *child, int signal, int status)
{
	siginfo_t info = signal_from_kernel(signal);
	info.si_pid = child->tid;
	info.si_uid = child->credentials->uid;
	if (status == STATUS_CONTINUED) {
		info.si_code = CLD_CONTINUED;
		info.si_status = SIGCONT;
	} else if (WIFSTOPPED(status)) {
		info.si_code = CLD_STOPPED;
		info.si_status = status >> 8;
	} else if (WIFEXITED(status)) {
		info.si_code = CLD_EXITED;
		info.si_status = WEXITSTATUS(status);
	} else {
		info.si_code = WCOREDUMP(status) ? CLD_DUMPED : CLD_KILLED;
		info.si_status = WTERMSIG(status);
	}
	return info;
}

void child_post_report(struct process *process)
{
	if (!list_is_linked(&process->report_link))
		list_append(&process->parent->reports, &process->report_link);
	wait_queue_wake(&process->parent->child_events, WAIT_ANY);
}

bool child_stops_are_signalled(const struct process *parent)
{
	const struct signal_action *action = signal_action_of(parent, SIGCHLD);
	return action->handler != HANDLER_IGNORE && !(action->flags & SA_NOCLDSTOP);
}

static void report_to_parent(struct process *process, int status)
{
	// A parent that traces its child hears of a stop as a tracer.
	const struct task *tracer = trace_tracer(process->leader);
	if (status != STATUS_CONTINUED && tracer && tracer->process == process->parent)
		return;
	process->unreported = status;
	child_post_report(process);
	siginfo_t info = child_signal_info(process->leader, SIGCHLD, status);
	if (child_stops_are_signalled(process->parent))
		signal_send_process(process->parent, &info);
}

static void leave_stop(struct task *task)
{
	if (task->joined_stop)
		task->process->stopped_threads--;
	task->joined_stop = false;
}

static void check_stopped(struct process *process)
{
	if (!process->stop_signal || process->stopped || process->stopped_threads < process->live_threads)
		return;
	process->stopped = true;
	report_to_parent(process, W_STOPCODE(process->stop_signal));
}

void job_stop(struct process *process, int signal)
{
	if (signal != SIGSTOP && process_group_is_orphaned(process->group))
		return;
	process->stop_signal = signal;
	list_for_each(thread, &process->threads, struct task, thread_link) {
		if (thread->tracee)
			leave_stop(thread);
		signal_alert(thread);
	}
}

// A tracer may let its tracee run on in a stopped process.
bool job_must_stop(const struct task *task)
{
	return task->process->stop_signal && (!task->joined_stop || !task->tracee);
}

void job_stay_stopped(struct task *task)
{
	if (!task->joined_stop) {
		task->joined_stop = true;
		task->process->stopped_threads++;
		check_stopped(task->process);
	}
	task->state = TASK_STOPPED;
	while (task->joined_stop && !task->tracee && !task_is_killed(task))
		fiber_sleep(NEVER);
	task->state = TASK_RUNNING;
	if (task->joined_stop && !task_is_killed(task))
		trace_pause(task);
}

void job_forget_thread(struct task *task)
{
	leave_stop(task);
	check_stopped(task->process);
}

void job_continue(struct process *process)
{
	if (!process->stop_signal)
		return;
	process->stop_signal = 0;
	process->stopped = false;
	list_for_each(thread, &process->threads, struct task, thread_link) {
		leave_stop(thread);
		trace_continued(thread);
		if (thread->state == TASK_STOPPED) {
			thread->state = TASK_RUNNING;
			task_wake(thread);
		}
	}
	report_to_parent(process, STATUS_CONTINUED);
}

static bool has_stopped_member(const struct process_group *group)
{
	list_for_each(member, &group->members, struct process, group_link) {
		if (member->stopped)
			return true;
	}
	return false;
}

void job_hang_up_if_orphaned(struct process_group *group)
{
	if (!process_group_is_orphaned(group) || !has_stopped_member(group))
		return;
	siginfo_t hang_up = signal_from_kernel(SIGHUP), resume = signal_from_kernel(SIGCONT);
	signal_send_group(group, &hang_up);
	signal_send_group(group, &resume);
}
