// Priorities, scheduling policies and CPUs.
#include <limits.h>
#include <linux/ioprio.h>
#include <linux/sched.h>

#include "sentry/task/lookup.h"
#include "sentry/task/machine.h"
#include "sentry/task/membarrier.h"
#include "sentry/task/scheduling.h"
#include "sentry/time/user_time.h"
#include "syscalls/optional.h"

#define ROUND_ROBIN_SLICE (100 * MILLISECOND)
#define ATTRIBUTES_FIRST_SIZE 48

// The kernel's struct sched_attr.
struct scheduling_attributes {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime, deadline, period;
	uint32_t least_utilization, most_utilization;
};

static int clamp_nice(int nice)
{
	return (int)max_i64(NICE_MOST_FAVOURED, min_i64(nice, NICE_LEAST_FAVOURED));
}

static int find_target(struct task *task, pid_t tid, struct task **target)
{
	if (tid < 0)
		return -EINVAL;
	*target = task_find_or_self(task, tid);
	return *target ? 0 : -ESRCH;
}

long sys_sched_yield(struct task *task, const struct syscall_args *args)
{
	fiber_yield();
	return 0;
}

// ---- Nice values and I/O priorities

static int note_lowest_nice(struct task *caller, struct task *target, int *lowest)
{
	*lowest = (int)min_i64(*lowest, target->scheduling.nice);
	return 0;
}

long sys_getpriority(struct task *task, const struct syscall_args *args)
{
	int nice = NICE_LEAST_FAVOURED;
	int error = task_visit_selected(task, arg_int(args, 0), arg_int(args, 1), note_lowest_nice, &nice);
	// Turned round, so that no result looks like an error.
	return error ? error : NICE_LEAST_FAVOURED + 1 - nice;
}

static int apply_nice(struct task *caller, struct task *target, int *nice)
{
	return scheduling_set_nice(caller, target, *nice);
}

long sys_setpriority(struct task *task, const struct syscall_args *args)
{
	int nice = clamp_nice(arg_int(args, 2));
	return task_visit_selected(task, arg_int(args, 0), arg_int(args, 1), apply_nice, &nice);
}

// IOPRIO_WHO_* are PRIO_* counted from 1.
static int io_selector(const struct syscall_args *args)
{
	return (int)(arg_uint(args, 0) - IOPRIO_WHO_PROCESS);
}

static int note_best_io_priority(struct task *caller, struct task *target, int *best)
{
	*best = (int)min_i64(*best, target->scheduling.io_priority);
	return 0;
}

long sys_ioprio_get(struct task *task, const struct syscall_args *args)
{
	int best = INT_MAX;
	int error =
		task_visit_selected(task, io_selector(args), arg_int(args, 1), note_best_io_priority, &best);
	return error ? error : best;
}

static int apply_io_priority(struct task *caller, struct task *target, int *priority)
{
	return scheduling_set_io_priority(caller, target, *priority);
}

long sys_ioprio_set(struct task *task, const struct syscall_args *args)
{
	int priority = arg_int(args, 2) & UINT16_MAX;
	int class = IOPRIO_PRIO_CLASS(priority);
	if (class > IOPRIO_CLASS_IDLE || (class == IOPRIO_CLASS_NONE && priority % IOPRIO_NR_LEVELS))
		return -EINVAL;
	if (class == IOPRIO_CLASS_RT && !task_capable(task, CAP_SYS_NICE) &&
	    !task_capable(task, CAP_SYS_ADMIN))
		return -EPERM;
	return task_visit_selected(task, io_selector(args), arg_int(args, 1), apply_io_priority, &priority);
}

// ---- Policies

// A negative `policy` keeps the one that the target has.
static int set_scheduler(struct task *task, pid_t tid, int policy, struct uaddr parameters)
{
	int priority;
	if (tid < 0 || uaddr_is_null(parameters))
		return -EINVAL;
	if (copy_from_user(task, &priority, parameters, sizeof priority))
		return -EFAULT;
	struct task *target = task_find_or_self(task, tid);
	if (!target)
		return -ESRCH;

	struct scheduling wanted = target->scheduling;
	wanted.priority = priority;
	if (policy >= 0) {
		wanted.policy = policy & ~SCHED_RESET_ON_FORK;
		wanted.reset_on_fork = policy & SCHED_RESET_ON_FORK;
	}
	return scheduling_set_policy(task, target, &wanted);
}

long sys_sched_setscheduler(struct task *task, const struct syscall_args *args)
{
	int policy = arg_int(args, 1);
	return policy < 0 ? -EINVAL : set_scheduler(task, arg_int(args, 0), policy, arg_address(args, 2));
}

long sys_sched_setparam(struct task *task, const struct syscall_args *args)
{
	return set_scheduler(task, arg_int(args, 0), -1, arg_address(args, 1));
}

long sys_sched_getscheduler(struct task *task, const struct syscall_args *args)
{
	struct task *target;
	int error = find_target(task, arg_int(args, 0), &target);
	return error ? error
		     : target->scheduling.policy |
			       (target->scheduling.reset_on_fork ? SCHED_RESET_ON_FORK : 0);
}

long sys_sched_getparam(struct task *task, const struct syscall_args *args)
{
	struct uaddr to = arg_address(args, 1);
	struct task *target;
	int error = uaddr_is_null(to) ? -EINVAL : find_target(task, arg_int(args, 0), &target);
	return error ? error : copy_to_user(task, to, &target->scheduling.priority, sizeof(int));
}

static int priority_bound(int policy, int realtime_bound)
{
	if (policy_is_realtime(policy))
		return realtime_bound;
	bool known = policy == SCHED_NORMAL || policy == SCHED_BATCH || policy == SCHED_IDLE ||
		     policy == SCHED_DEADLINE;
	return known ? 0 : -EINVAL;
}

long sys_sched_get_priority_max(struct task *task, const struct syscall_args *args)
{
	return priority_bound(arg_int(args, 0), REALTIME_PRIORITY_MAX);
}

long sys_sched_get_priority_min(struct task *task, const struct syscall_args *args)
{
	return priority_bound(arg_int(args, 0), 1);
}

long sys_sched_rr_get_interval(struct task *task, const struct syscall_args *args)
{
	struct task *target;
	int error = find_target(task, arg_int(args, 0), &target);
	if (error)
		return error;
	return timespec_to_user(task, arg_address(args, 1),
				target->scheduling.policy == SCHED_RR ? ROUND_ROBIN_SLICE : 0);
}

static int attributes_from_user(struct task *task, struct uaddr from, struct scheduling_attributes *out)
{
	uint32_t size;
	if (copy_from_user(task, &size, from, sizeof size))
		return -EFAULT;
	size = size ? size : ATTRIBUTES_FIRST_SIZE;
	int error = size < ATTRIBUTES_FIRST_SIZE
			    ? -E2BIG
			    : copy_extensible_from_user(task, out, sizeof *out, from, size);
	// The caller is told which size would do.
	size = sizeof *out;
	return error == -E2BIG && copy_to_user(task, from, &size, sizeof size) ? -EFAULT : error;
}

long sys_sched_setattr(struct task *task, const struct syscall_args *args)
{
	struct uaddr from = arg_address(args, 1);
	if (uaddr_is_null(from) || arg_uint(args, 2))
		return -EINVAL;
	struct scheduling_attributes given;
	struct task *target;
	int error = attributes_from_user(task, from, &given);
	if (error || (error = find_target(task, arg_int(args, 0), &target)))
		return error;
	if (given.flags & ~(uint64_t)SCHED_FLAG_ALL)
		return -EINVAL;
	if (given.flags & SCHED_FLAG_UTIL_CLAMP)
		return -EOPNOTSUPP;

	struct scheduling wanted = target->scheduling;
	if (!(given.flags & SCHED_FLAG_KEEP_POLICY)) {
		wanted.policy = (int)given.policy;
		wanted.reset_on_fork = given.flags & SCHED_FLAG_RESET_ON_FORK;
	}
	if (!(given.flags & SCHED_FLAG_KEEP_PARAMS)) {
		wanted.priority = (int)given.priority;
		wanted.nice = clamp_nice(given.nice);
	}
	return scheduling_set_policy(task, target, &wanted);
}

long sys_sched_getattr(struct task *task, const struct syscall_args *args)
{
	struct uaddr to = arg_address(args, 1);
	unsigned size = arg_uint(args, 2);
	if (uaddr_is_null(to) || size < ATTRIBUTES_FIRST_SIZE || size > GUEST_PAGE_SIZE || arg_uint(args, 3))
		return -EINVAL;
	struct task *target;
	int error = find_target(task, arg_int(args, 0), &target);
	if (error)
		return error;
	const struct scheduling *own = &target->scheduling;
	struct scheduling_attributes attributes = {
		.size = (uint32_t)min_size(size, sizeof attributes),
		.policy = (uint32_t)own->policy,
		.flags = own->reset_on_fork ? SCHED_FLAG_RESET_ON_FORK : 0,
		.nice = policy_is_realtime(own->policy) ? 0 : own->nice,
		.priority = (uint32_t)own->priority,
	};
	return copy_to_user(task, to, &attributes, attributes.size);
}

// ---- CPUs

static size_t affinity_size(void)
{
	return align_up(machine()->cpu_count, 64) / CHAR_BIT;
}

long sys_sched_setaffinity(struct task *task, const struct syscall_args *args)
{
	struct scheduling wanted = {0};
	if (copy_from_user(task, wanted.affinity, arg_address(args, 2),
			   min_size(arg_uint(args, 1), affinity_size())))
		return -EFAULT;
	struct task *target = task_find_or_self(task, arg_int(args, 0));
	return target ? scheduling_set_affinity(task, target, &wanted) : -ESRCH;
}

long sys_sched_getaffinity(struct task *task, const struct syscall_args *args)
{
	size_t room = arg_uint(args, 1), size = affinity_size();
	if (room < size || room % sizeof(uint64_t))
		return -EINVAL;
	const struct task *target = task_find_or_self(task, arg_int(args, 0));
	if (!target)
		return -ESRCH;
	return copy_to_user(task, arg_address(args, 2), target->scheduling.affinity, size) ? -EFAULT
											   : (long)size;
}

long sys_getcpu(struct task *task, const struct syscall_args *args)
{
	unsigned cpu = scheduling_current_cpu(task), node = 0;
	int error = copy_to_user_if_asked(task, arg_address(args, 0), &cpu, sizeof cpu);
	return error ? error : copy_to_user_if_asked(task, arg_address(args, 1), &node, sizeof node);
}

long sys_membarrier(struct task *task, const struct syscall_args *args)
{
	return arg_uint(args, 1) ? -EINVAL : task_membarrier(task, arg_int(args, 0));
}
