#include "sentry/task/exec.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/mm/mm.h"
#include "sentry/task/exit.h"
#include "sentry/task/identity.h"
#include "sentry/task/registry.h"
#include "sentry/task/signal_action.h"
#include "sentry/task/signal_queue.h"
#include "sentry/task/signal_routing.h"
#include "sentry/task/trace.h"
#include "sentry/task/usage.h"
#include "sentry/time/timers.h"
#include "sentry/vfs/fd_table.h"

static int end_other_threads(struct task *task)
{
	struct process *process = task->process;
	if (task_is_killed(task))
		return -EINTR;
	process->executor = task;
	process_hurry_threads(process, task);
	while (process->live_threads > 1 && !process->exiting)
		fiber_sleep(NEVER);
	process->executor = NULL;
	return process->exiting ? -EINTR : 0;
}

static void become_leader(struct task *task)
{
	struct process *process = task->process;
	if (task == process->leader)
		return;
	accounting_add(&process->past, &process->leader->past);
	signal_queue_discard(&process->leader->signals.queue, ~(signal_set)0);
	trace_detach(process->leader);
	task_replace_leader(task);
	list_for_each(child, &process->children, struct process, sibling_link)
		child->parent_tid = task->tid;
}

int task_exec_begin(struct task *task)
{
	int error = end_other_threads(task);
	if (error)
		return error;
	task_release_user_words(task);
	if (task->tracee)
		trace_exec(task);
	become_leader(task);
	return 0;
}

void task_exec_switch(struct task *task, struct mm *mm, struct context *context)
{
	// What a vfork child uses before its exec is too little to be worth a trip to the meter.
	bool worth_measuring = !task->vfork_parent;
	task_release_vfork_parent(task);
	struct context *retired = NULL;
	if (context != task->context) {
		if (worth_measuring)
			task_record_usage(task, false);
		retired = task->context;
		task->context = context;
	}
	struct mm *old = task->mm;
	task->mm = mm;
	if (retired)
		context_destroy(retired);
	mm_put(old);
}

static int reset_handlers(struct process *process)
{
	struct signal_handlers *shared = process->signals.handlers;
	if (shared->ref.count > 1) {
		struct signal_handlers *own = signal_handlers_copy(shared);
		if (!own)
			return -ENOMEM;
		process->signals.handlers = own;
		signal_handlers_put(shared);
	}
	signal_handlers_reset(process->signals.handlers);
	return 0;
}

void task_exec_finish(struct task *task, const char *path, struct credentials *credentials)
{
	struct process *process = task->process;
	task->registers_set = true;
	answers_recall_actions(process);
	identity_exec(task, credentials);
	if (reset_handlers(process) || fd_table_unshare(task)) {
		process_kill(process, SIGSEGV);
		return;
	}
	timers_exec(process);
	task->signals.stack = SIGNAL_STACK_NONE;
	task->restart.resume = NULL;
	signal_recheck(task);
	process->exit_signal = SIGCHLD;
	process->has_executed = true;
	process->membarriers = 0;
	const char *slash = strrchr(path, '/');
	task_set_name(task, slash ? slash + 1 : path);
	fd_table_close_on_exec(task->files);
}
