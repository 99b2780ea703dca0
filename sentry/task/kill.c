#include "sentry/task/kill.h"

#include <errno.h>

#include "sentry/task/session.h"

static int check(const struct task *sender, const struct task *target, int signal)
{
	if (!target)
		return -ESRCH;
	if (signal != 0 && !signal_is_valid(signal))
		return -EINVAL;
	if (sender->process == target->process || signal_permitted(sender->credentials, target))
		return 0;
	return signal == SIGCONT && process_session(sender->process) == process_session(target->process)
		       ? 0
		       : -EPERM;
}

int kill_thread(const struct task *sender, struct task *target, const siginfo_t *info)
{
	int error = check(sender, target, info->si_signo);
	return error || !info->si_signo ? error : signal_send_task(target, info);
}

int kill_process(const struct task *sender, struct task *target, const siginfo_t *info)
{
	int error = check(sender, target, info->si_signo);
	return error || !info->si_signo ? error : signal_send_process(target->process, info);
}

static int kill_one_of_many(const struct task *sender, struct process *process, const siginfo_t *info)
{
	int error = check(sender, process->leader, info->si_signo);
	if (!error && info->si_signo)
		signal_send_broadcast(process, info);
	return error;
}

int kill_group(const struct task *sender, struct process_group *group, const siginfo_t *info)
{
	int result = -ESRCH;
	if (!group)
		return result;
	list_for_each(member, &group->members, struct process, group_link) {
		int error = kill_one_of_many(sender, member, info);
		result = result ? error : 0;
	}
	return result;
}

int kill_all(const struct task *sender, const siginfo_t *info)
{
	int result = -ESRCH;
	for (struct process *process = process_next(NULL); process; process = process_next(process)) {
		if (process->pid > 1 && process != sender->process)
			result = kill_one_of_many(sender, process, info) == -EINVAL ? -EINVAL : 0;
	}
	return result;
}
