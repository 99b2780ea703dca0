#include "sentry/task/reap.h"

#include <errno.h>
#include <sys/wait.h>

#include "sentry/task/exit.h"
#include "sentry/task/job_control.h"
#include "sentry/task/session.h"
#include "sentry/task/trace.h"
#include "sentry/task/usage.h"

static bool is_wanted(const struct task *task, const struct wait_request *request,
		      const struct process *child)
{
	unsigned options = request->options;
	if (child->parent != task->process || (options & __WNOTHREAD && child->parent_tid != task->tid))
		return false;
	if (request->scope == WAIT_FOR_GROUP && child->group->id != request->id)
		return false;
	bool is_clone = child->exit_signal != SIGCHLD;
	return options & __WALL || is_clone == !!(options & __WCLONE);
}

static bool has_report(const struct process *child, unsigned options)
{
	if (child->zombie)
		return options & WEXITED;
	return child->unreported && options & (child->unreported == STATUS_CONTINUED ? WCONTINUED : WSTOPPED);
}

// A zombie has nothing more to report, unless its exit is asked for.
static bool may_report_later(const struct task *task, const struct wait_request *request,
			     const struct process *child)
{
	return is_wanted(task, request, child) && !child->zombie;
}

// 0 with a child that has something to report, -EAGAIN if one may have later, or -ECHILD.
static int find_child(const struct task *task, const struct wait_request *request, struct process **out)
{
	if (request->scope == WAIT_FOR_PROCESS) {
		*out = process_find(request->id);
		if (!*out || !is_wanted(task, request, *out))
			return -ECHILD;
		if (has_report(*out, request->options))
			return 0;
		return may_report_later(task, request, *out) ? -EAGAIN : -ECHILD;
	}
	list_for_each(child, &task->process->reports, struct process, report_link) {
		*out = child;
		if (is_wanted(task, request, child) && has_report(child, request->options))
			return 0;
	}
	list_for_each(child, &task->process->children, struct process, sibling_link) {
		if (may_report_later(task, request, child))
			return -EAGAIN;
	}
	return -ECHILD;
}

static pid_t collect(struct process *child, unsigned options, struct wait_report *report)
{
	pid_t pid = child->pid;
	report->status = child->zombie ? child->exit_status : child->unreported;
	report->info = child_signal_info(child->leader, SIGCHLD, report->status);
	report->used = process_usage_recorded(child);
	accounting_add(&report->used, &child->reaped_children);
	if (options & WNOWAIT)
		return pid;

	child->unreported = 0;
	list_remove(&child->report_link);
	if (child->zombie) {
		accounting_add(&child->parent->reaped_children, &report->used);
		process_discard(child);
	}
	return pid;
}

long task_wait(struct task *task, const struct wait_request *request, struct wait_report *report)
{
	for (;;) {
		long traced = trace_collect(task, request, report);
		if (traced > 0)
			return traced;
		struct process *child;
		int error = find_child(task, request, &child);
		if (!error)
			return collect(child, request->options, report);
		if (error == -ECHILD && traced == -ECHILD)
			return error;
		if (request->options & WNOHANG)
			return 0;
		error = wait_on(task, &task->process->child_events, WAIT_ANY, NEVER);
		if (error)
			return error;
	}
}
