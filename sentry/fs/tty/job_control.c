#include "sentry/fs/tty/job_control.h"

#include <errno.h>
#include <poll.h>

#include "base/alloc.h"
#include "sentry/task/session.h"
#include "sentry/task/task.h"

static void set_foreground(struct tty *tty, struct process_group *group)
{
	struct process_group *previous = tty->foreground;
	tty->foreground = group ? process_group_get(group) : NULL;
	process_group_put(previous);
}

void tty_detach(struct tty *tty)
{
	if (!tty->session)
		return;
	struct session *session = TAKE(tty->session);
	session->tty = NULL;
	session->leader_exited = NULL;
	session_put(session);
	set_foreground(tty, NULL);
	tty_put(tty);
}

static void end_session(struct session *session)
{
	tty_signal_foreground(session->tty, SIGHUP);
	tty_signal_foreground(session->tty, SIGCONT);
	tty_detach(session->tty);
}

void tty_attach(struct tty *tty, struct process *process)
{
	struct session *session = process_session(process);
	tty_get(tty);
	if (session->tty)
		tty_detach(session->tty);
	tty_detach(tty);
	session->tty = tty;
	session->leader_exited = end_session;
	tty->session = session_get(session);
	set_foreground(tty, process->group);
}

bool tty_signal_foreground(struct tty *tty, int signal)
{
	if (!tty->foreground || list_is_empty(&tty->foreground->members))
		return false;
	siginfo_t info = signal_from_kernel(signal);
	signal_send_group(tty->foreground, &info);
	return true;
}

// The session keeps pointing at the terminal, so that the foreground hears of it when the leader exits.
void tty_hang_up(struct tty *tty)
{
	tty->hung_up = true;
	struct process *leader = tty->session ? process_find(tty->session->id) : NULL;
	if (leader) {
		siginfo_t hang_up = signal_from_kernel(SIGHUP), resume = signal_from_kernel(SIGCONT);
		signal_send_process(leader, &hang_up);
		signal_send_process(leader, &resume);
	}
	wait_queue_wake(&tty->queue, POLLIN | POLLOUT | POLLERR | POLLHUP);
}

bool tty_is_in_background(const struct tty *tty, const struct task *task)
{
	return tty_controlling(task) == tty && tty->foreground != task->process->group;
}

int tty_permit_access(struct tty *tty, struct task *task, int signal)
{
	if (!tty_is_in_background(tty, task))
		return 0;
	if (signal_is_blocked_or_ignored(task, signal))
		return signal == SIGTTIN ? -EIO : 0;
	if (process_group_is_orphaned(task->process->group))
		return -EIO;
	siginfo_t info = signal_from_kernel(signal);
	signal_send_group(task->process->group, &info);
	return -ERESTARTSYS;
}

int tty_acquire(struct tty *tty, struct task *task, bool steal)
{
	if (!process_leads_session(task->process))
		return -EPERM;
	if (tty_controlling(task))
		return tty_controlling(task) == tty ? 0 : -EPERM;
	if (tty->session && !(steal && task_capable(task, CAP_SYS_ADMIN)))
		return -EPERM;
	tty_attach(tty, task->process);
	return 0;
}

// A terminal belongs to a whole session here, so any other process than the leader keeps it.
int tty_give_up(struct tty *tty, struct task *task)
{
	if (tty_controlling(task) != tty)
		return -ENOTTY;
	if (process_leads_session(task->process))
		end_session(tty->session);
	return 0;
}

int tty_set_foreground(struct tty *tty, struct task *task, pid_t group_id)
{
	int error = tty_permit_access(tty, task, SIGTTOU);
	if (error)
		return error == -EIO ? -ENOTTY : error;
	if (group_id < 0)
		return -EINVAL;
	if (tty_controlling(task) == tty && tty->driver->begin_job_control)
		error = tty->driver->begin_job_control(tty, task);
	if (error)
		return error;
	if (tty_controlling(task) != tty)
		return -ENOTTY;

	struct process_group *group = process_group_find(group_id);
	if (!group)
		return task_find(group_id) ? -EPERM : -ESRCH;
	if (group->session != tty->session)
		return -EPERM;
	set_foreground(tty, group);
	return 0;
}
