#include "sentry/task/signal.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "sentry/task/exit.h"
#include "sentry/task/job_control.h"
#include "sentry/task/session.h"
#include "sentry/task/signal_action.h"
#include "sentry/task/signal_queue.h"
#include "sentry/task/signal_routing.h"
#include "sentry/task/task.h"
#include "sentry/task/trace.h"

static struct wait_queue arrivals;

struct wait_queue *signal_arrivals(void)
{
	return &arrivals;
}

siginfo_t signal_from_kernel(int signal)
{
	siginfo_t info;
	memset(&info, 0, sizeof info);
	info.si_signo = signal;
	info.si_code = SI_KERNEL;
	return info;
}

siginfo_t signal_from_task(const struct task *sender, int signal, int code)
{
	siginfo_t info = signal_from_kernel(signal);
	info.si_code = code;
	info.si_pid = sender->process->pid;
	info.si_uid = sender->credentials->uid;
	return info;
}

bool signal_permitted(const struct credentials *sender, const struct task *target)
{
	const struct credentials *owner = target->credentials;
	return sender->euid == owner->suid || sender->euid == owner->uid || sender->uid == owner->suid ||
	       sender->uid == owner->uid || credentials_capable(sender, CAP_KILL);
}

// ---- Routing

static signal_set acceptable(const struct task *task)
{
	return ~task->signals.blocked | task->signals.awaited;
}

signal_set signals_waiting(const struct task *task)
{
	return task->signals.queue.pending | task->process->signals.queue.pending;
}

static bool has_something_to_take(const struct task *task)
{
	return signals_waiting(task) & acceptable(task) || job_must_stop(task) || trace_wants_stop(task);
}

bool signal_pending(const struct task *task)
{
	return task_is_killed(task) || (task->signals.alerted && has_something_to_take(task));
}

void signal_alert(struct task *task)
{
	task->signals.alerted = true;
	if (task->in_workload)
		context_interrupt(task->context);
	else if (task->fiber != fiber_self())
		task_wake(task);
}

void signal_recheck(struct task *task)
{
	task->signals.alerted = has_something_to_take(task);
}

static bool can_take(const struct task *task, int signal)
{
	return !task->exiting && acceptable(task) & SIGNAL_BIT(signal);
}

// The leader comes first, since programs count on their main thread being the one interrupted.
static struct task *choose_thread(const struct process *process, int signal)
{
	struct task *held = NULL;
	list_for_each(thread, &process->threads, struct task, thread_link) {
		if (!can_take(thread, signal))
			continue;
		if (thread->state != TASK_TRACED && !thread->vfork_child)
			return thread;
		held = held ? held : thread;
	}
	return held;
}

void signal_hand_over(struct task *task, signal_set signals)
{
	for (signals &= task->process->signals.queue.pending; signals; signals &= signals - 1) {
		struct task *other = choose_thread(task->process, __builtin_ctzll(signals) + 1);
		if (other)
			signal_alert(other);
	}
}

int signal_take(struct task *task, signal_set wanted, siginfo_t *info)
{
	int signal = signal_queue_take(&task->signals.queue, wanted, info);
	return signal ? signal : signal_queue_take(&task->process->signals.queue, wanted, info);
}

void signal_discard(struct process *process, signal_set signals)
{
	signal_queue_discard(&process->signals.queue, signals);
	list_for_each(thread, &process->threads, struct task, thread_link)
		signal_queue_discard(&thread->signals.queue, signals);
}

// ---- Sending. A NULL `thread` is the whole process.

// No process inside has the id 0.
static bool comes_from_outside(const siginfo_t *info)
{
	return info->si_code == SI_KERNEL || (info->si_code == SI_USER && info->si_pid == 0);
}

// Does what a signal does even when it is blocked or ignored, and says whether it is worth queueing.
static bool admit(struct process *process, const struct task *thread, const siginfo_t *info)
{
	answers_recall(process);
	int signal = info->si_signo;
	if (SIGNAL_BIT(signal) & SIGNALS_UNBLOCKABLE && signal_is_shielded(process) &&
	    !comes_from_outside(info))
		return false;
	if (signal == SIGKILL)
		process_kill(process, SIGKILL);
	bool is_init = !process->parent;
	if (is_init || process->exiting || (thread && thread->exiting && thread != process->leader))
		return false;
	if (signal == SIGCONT) {
		signal_discard(process, STOP_SIGNALS);
		job_continue(process);
	} else if (SIGNAL_BIT(signal) & STOP_SIGNALS) {
		signal_discard(process, SIGNAL_BIT(SIGCONT));
	}

	// A blocked signal may have a handler by the time it is let through, and a tracer sees them all.
	const struct task *first = thread ? thread : process->leader;
	return signal_disposition(process, signal) != DISPOSITION_IGNORE ||
	       first->signals.blocked & SIGNAL_BIT(signal) || first->tracee;
}

static void announce(struct process *process, struct task *thread, int signal)
{
	wait_queue_wake(&arrivals, POLLIN);
	struct task *taker = thread ? thread : choose_thread(process, signal);
	if (!taker || !can_take(taker, signal))
		return;
	// Ending at once also reaches a task in a wait that only death interrupts.
	if (signal_disposition(process, signal) == DISPOSITION_TERMINATE && !process->stop_signal &&
	    !taker->tracee && !(taker->signals.blocked & SIGNAL_BIT(signal)))
		process_kill(process, signal);
	else
		signal_alert(taker);
}

static struct signal_queue *queue_of(struct process *process, struct task *thread)
{
	return thread ? &thread->signals.queue : &process->signals.queue;
}

static int send_copy(struct process *process, struct task *thread, const siginfo_t *info)
{
	if (!admit(process, thread, info))
		return 0;
	int error = signal_queue_add(queue_of(process, thread), info,
				     process->limits[RLIMIT_SIGPENDING].rlim_cur);
	if (!error)
		announce(process, thread, info->si_signo);
	return error;
}

int signal_send_task(struct task *task, const siginfo_t *info)
{
	return send_copy(task->process, task, info);
}

int signal_send_process(struct process *process, const siginfo_t *info)
{
	return send_copy(process, NULL, info);
}

void signal_send_broadcast(struct process *process, const siginfo_t *info)
{
	signal_send_process(process, info);
	if (process->signals.queue.pending & SIGNAL_BIT(info->si_signo))
		process->signals.broadcasts++;
}

void signal_send_group(struct process_group *group, const siginfo_t *info)
{
	list_for_each(member, &group->members, struct process, group_link)
		signal_send_broadcast(member, info);
}

enum signal_outcome signal_send_queued(struct process *process, struct task *thread,
				       struct queued_signal *signal)
{
	if (!admit(process, thread, &signal->info))
		return SIGNAL_DROPPED;
	if (signal->queue)
		return SIGNAL_ALREADY_QUEUED;
	signal_queue_add_owned(queue_of(process, thread), signal);
	announce(process, thread, signal->info.si_signo);
	return SIGNAL_QUEUED;
}

void signal_raise(struct task *task, int signal)
{
	siginfo_t info = signal_from_task(task, signal, SI_USER);
	signal_send_task(task, &info);
}

void signal_force(struct task *task, const siginfo_t *info)
{
	if (signal_is_blocked_or_ignored(task, info->si_signo)) {
		signal_action_of(task->process, info->si_signo)->handler = HANDLER_DEFAULT;
		task->signals.blocked &= ~SIGNAL_BIT(info->si_signo);
	}
	if (signal_action_of(task->process, info->si_signo)->handler == HANDLER_DEFAULT && !task->tracee)
		signal_unshield(task->process);
	signal_send_task(task, info);
}

// ---- Masks

void signal_set_mask(struct task *task, signal_set mask)
{
	signal_set newly_blocked = mask & ~task->signals.blocked;
	task->signals.blocked = mask & ~SIGNALS_UNBLOCKABLE;
	signal_hand_over(task, newly_blocked);
	signal_recheck(task);
}

int signal_set_from_user(struct task *task, signal_set *set, struct uaddr from, size_t size)
{
	return size == sizeof *set ? copy_from_user(task, set, from, sizeof *set) : -EINVAL;
}

int signal_mask_during_call(struct task *task, struct uaddr mask, size_t size)
{
	if (uaddr_is_null(mask))
		return 0;
	signal_set set;
	int error = signal_set_from_user(task, &set, mask, size);
	if (error)
		return error;
	task->signals.saved_mask = task->signals.blocked;
	task->signals.restore_mask = true;
	signal_set_mask(task, set);
	return 0;
}

int signal_await(struct task *task, signal_set wanted, siginfo_t *info, nanos deadline)
{
	wanted &= ~SIGNALS_UNBLOCKABLE;
	task->signals.awaited = wanted;
	int signal, error = 0;
	while (!(signal = signal_take(task, wanted, info)) && !error)
		error = deadline <= clock_now() ? -ETIMEDOUT : task_block(task, deadline);
	task->signals.awaited = 0;
	signal_hand_over(task, wanted);
	if (signal)
		return signal;
	return error == -ETIMEDOUT ? -EAGAIN : -EINTR;
}
