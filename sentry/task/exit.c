#include "sentry/task/exit.h"

#include <poll.h>

#include "base/alloc.h"
#include "sentry/account/witness.h"
#include "sentry/mm/mm.h"
#include "sentry/task/init.h"
#include "sentry/task/job_control.h"
#include "sentry/task/membership.h"
#include "sentry/task/registry.h"
#include "sentry/task/signal_action.h"
#include "sentry/task/signal_queue.h"
#include "sentry/task/signal_routing.h"
#include "sentry/task/syscall_filter.h"
#include "sentry/task/trace.h"
#include "sentry/task/usage.h"
#include "sentry/time/timers.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/fs_context.h"

// ---- Being told to end

bool task_is_killed(const struct task *task)
{
	const struct process *process = task->process;
	return process->exiting || task->leaving || (process->executor && process->executor != task);
}

void task_leave(struct task *task, int status)
{
	task->leaving = true;
	task->exit_status = status;
}

int task_exit_status(const struct task *task)
{
	return task->process->exiting ? task->process->exit_status : task->exit_status;
}

void process_hurry_threads(struct process *process, const struct task *spared)
{
	list_for_each(thread, &process->threads, struct task, thread_link) {
		if (thread == spared || thread->exiting)
			continue;
		// One that is in the Sentry may be waiting for a stub that does not obey.
		if (thread->context)
			context_kill(thread->context);
		if (!thread->in_workload)
			signal_alert(thread);
	}
}

void process_end(struct process *process, int status)
{
	if (process->exiting || !process->parent)
		return;
	process->exiting = true;
	process->exit_status = status;
	process->stop_signal = 0;
	process->stopped = false;
	process->unreported = 0;
	process_hurry_threads(process, NULL);
}

void process_kill(struct process *process, int signal)
{
	process_end(process, signal);
	if (signal != SIGKILL)
		return;
	list_for_each(thread, &process->threads, struct task, thread_link)
		trace_killed(thread);
}

// ---- What a task holds

void task_release_user_words(struct task *task)
{
	struct uaddr word = task->clear_child_tid;
	task->clear_child_tid = uaddr_of(0);
	if (!task->mm)
		return;
	futex_task_exit(task);
	if (!uaddr_is_null(word) && task->mm->ref.count > 1)
		futex_clear_and_wake(task, word);
}

void task_release_vfork_parent(struct task *task)
{
	struct task *parent = TAKE(task->vfork_parent);
	if (!parent)
		return;
	parent->vfork_child = NULL;
	task_wake(parent);
}

void task_drop_resources(struct task *task)
{
	if (task->context)
		context_destroy(TAKE(task->context));
	syscall_filter_put(TAKE(task->filter));
	ipc_task_exit(&task->ipc, task->process->pid);
	mm_put(TAKE(task->mm));
	fd_table_put(TAKE(task->files));
	fs_context_put(TAKE(task->fs));
}

// ---- Parents and children

static bool reaps_automatically(const struct process *parent, const struct process *child)
{
	if (!parent->parent)
		return !child->is_command;
	const struct signal_action *action = signal_action_of(parent, SIGCHLD);
	return child->exit_signal == SIGCHLD &&
	       (action->handler == HANDLER_IGNORE || action->flags & SA_NOCLDWAIT);
}

static void report_exit(struct process *process)
{
	struct process *parent = process->parent;
	int signal = signal_is_valid(process->exit_signal) ? process->exit_signal : 0;
	if (signal && (signal != SIGCHLD || signal_action_of(parent, SIGCHLD)->handler != HANDLER_IGNORE)) {
		siginfo_t info = child_signal_info(process->leader, signal, process->exit_status);
		struct accounting used = process_usage_recorded(process);
		info.si_utime = clock_ticks(used.usage.user);
		info.si_stime = clock_ticks(used.usage.system);
		signal_send_process(parent, &info);
	}
	child_post_report(process);
	if (reaps_automatically(parent, process))
		process_discard(process);
}

void process_discard(struct process *process)
{
	wait_queue_wake(&process->exit_events, POLLIN | POLLHUP);
	task_unregister(process->leader);
}

static void send_parent_death_signals(const struct process *child, const struct task *parent)
{
	list_for_each(thread, &child->threads, struct task, thread_link) {
		if (!thread->parent_death_signal)
			continue;
		siginfo_t info = signal_from_task(parent, thread->parent_death_signal, SI_USER);
		signal_send_process(thread->process, &info);
	}
}

// Its children stay with the process while that has another thread.
static void leave_children(const struct task *task)
{
	const struct task *heir = process_live_thread(task->process);
	list_for_each(child, &task->process->children, struct process, sibling_link) {
		if (child->parent_tid != task->tid)
			continue;
		child->parent_tid = heir ? heir->tid : 0;
		send_parent_death_signals(child, task);
	}
}

static struct process *find_reaper(const struct process *process)
{
	struct process *ancestor = process->parent;
	while (ancestor->parent && !(ancestor->is_subreaper && process_live_thread(ancestor)))
		ancestor = ancestor->parent;
	struct process *first = ancestor->parent ? NULL : init_of_container();
	return first && process_live_thread(first) ? first : ancestor;
}

static void reparent(struct process *child, struct process *reaper)
{
	bool was_anchor = membership_anchors_group(child);
	list_remove(&child->sibling_link);
	list_remove(&child->report_link);
	list_append(&reaper->children, &child->sibling_link);
	child->parent = reaper;
	child->parent_tid = process_live_thread(reaper)->tid;
	child->exit_signal = SIGCHLD;
	if (was_anchor)
		job_hang_up_if_orphaned(child->group);
	if (child->zombie)
		report_exit(child);
	else if (child->unreported)
		child_post_report(child);
}

static void finish_process(struct process *process)
{
	witness_exit(process);
	timers_exit(process);
	struct session *session = process_session(process);
	if (process_leads_session(process) && session->tty)
		session->leader_exited(session);

	signal_queue_discard(&process->signals.queue, ~(signal_set)0);
	signal_queue_discard(&process->leader->signals.queue, ~(signal_set)0);
	process->zombie = true;
	list_for_each_safe(child, &process->children, struct process, sibling_link)
		reparent(child, find_reaper(process));
	if (membership_anchors_group(process))
		job_hang_up_if_orphaned(process->group);
	wait_queue_wake(&process->exit_events, POLLIN);
	trace_exited(process->leader, process->exit_status);
	report_exit(process);
}

void task_finish(struct task *task)
{
	struct process *process = task->process;
	if (task->tracee)
		trace_exiting(task);
	task_record_usage(task, task == process->leader || process->live_threads == 1);
	task->exiting = true;
	signal_hand_over(task, ~task->signals.blocked);
	task_release_user_words(task);
	task_release_vfork_parent(task);
	task_drop_resources(task);

	task->state = TASK_ZOMBIE;
	task->fiber = NULL;
	signal_queue_discard(&task->signals.queue, ~(signal_set)0);
	trace_release_tracees(task);
	leave_children(task);
	if (task != process->leader) {
		trace_exited(task, task_exit_status(task));
		accounting_add(&process->past, &task->past);
		task_unregister(task);
	}
	if (--process->live_threads == 0) {
		process_end(process, task->exit_status);
		finish_process(process);
		return;
	}
	job_forget_thread(task);
	if (process->executor)
		task_wake(process->executor);
}
