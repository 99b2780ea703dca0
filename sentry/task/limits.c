#include "sentry/task/limits.h"

#include <errno.h>

#include "sentry/task/identity.h"
#include "sentry/time/timers.h"
#include "sentry/vfs/fd_table.h"

// No process may raise its hard RLIMIT_NOFILE past this.
static uint64_t open_file_ceiling = FD_MAX;

static struct rlimit default_limit(int resource)
{
	uint64_t tasks = task_statistics()->task_limit;
	switch (resource) {
	case RLIMIT_STACK:
		return (struct rlimit){8 * MIB, RLIM_INFINITY};
	case RLIMIT_CORE:
		return (struct rlimit){0, RLIM_INFINITY};
	case RLIMIT_NPROC:
	case RLIMIT_SIGPENDING:
		return (struct rlimit){tasks, tasks};
	case RLIMIT_NOFILE:
		return (struct rlimit){1024, FD_MAX / 2};
	case RLIMIT_MEMLOCK:
		return (struct rlimit){8 * MIB, 8 * MIB};
	case RLIMIT_MSGQUEUE:
		return (struct rlimit){800 * KIB, 800 * KIB};
	case RLIMIT_NICE:
	case RLIMIT_RTPRIO:
		return (struct rlimit){0, 0};
	default:
		return (struct rlimit){RLIM_INFINITY, RLIM_INFINITY};
	}
}

void limits_initialize(struct rlimit *limits, const struct rlimit *inherited, uint64_t open_file_limit)
{
	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		limits[resource] = inherited ? inherited[resource] : default_limit(resource);

	struct rlimit *files = &limits[RLIMIT_NOFILE];
	if (open_file_limit)
		open_file_ceiling = min_size(open_file_limit, FD_MAX);
	files->rlim_max = min_size(files->rlim_max, open_file_ceiling);
	files->rlim_cur = min_size(files->rlim_cur, files->rlim_max);
}

int limits_exchange(const struct task *caller, struct task *target, unsigned resource,
		    const struct rlimit *wanted, struct rlimit *old)
{
	bool privileged = task_capable(caller, CAP_SYS_RESOURCE);
	const struct credentials *own = caller->credentials;
	if (target != caller && !privileged && !credentials_all_are(target->credentials, own->uid, own->gid))
		return -EPERM;
	if (resource >= RLIM_NLIMITS || (wanted && wanted->rlim_cur > wanted->rlim_max))
		return -EINVAL;

	struct process *process = target->process;
	*old = process->limits[resource];
	if (!wanted)
		return 0;
	// Init's limits are those that each command starts with.
	if (!process->parent || (wanted->rlim_max > old->rlim_max && !privileged) ||
	    (resource == RLIMIT_NOFILE && wanted->rlim_max > open_file_ceiling))
		return -EPERM;
	answers_recall(process);
	process->limits[resource] = *wanted;
	if (resource == RLIMIT_CPU && !process->exiting)
		timers_follow_cpu_limit(process);
	return 0;
}
