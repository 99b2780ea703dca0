// prctl, seccomp and personality: a task's odd settings.
#include <linux/seccomp.h>
#include <linux/securebits.h>
#include <sys/prctl.h>

#include "sentry/task/identity.h"
#include "sentry/task/syscall_filter.h"
#include "syscalls/syscall.h"

#define PERSONALITY_QUERY UINT32_MAX
#define CAPABILITY_BIT(capability) (UINT64_C(1) << (capability))

static bool rest_is_zero(const struct syscall_args *args, int first)
{
	for (int i = first; i < 5; i++) {
		if (arg_ulong(args, i))
			return false;
	}
	return true;
}

static int int_to_user(struct task *task, struct uaddr to, int value)
{
	return copy_to_user(task, to, &value, sizeof value);
}

static int set_name(struct task *task, struct uaddr from)
{
	char name[TASK_NAME_SIZE] = "";
	long length = copy_string_from_user(task, name, from, sizeof name - 1);
	if (length == -ENAMETOOLONG)
		length = copy_from_user(task, name, from, sizeof name - 1);
	if (length < 0)
		return (int)length;
	task_set_name(task, name);
	return 0;
}

static long control_ambient(struct task *task, const struct syscall_args *args)
{
	uint64_t ambient = task->credentials->capabilities.ambient;
	uint64_t operation = arg_ulong(args, 1), capability = arg_ulong(args, 2);
	if (capability > CAPABILITY_LAST || !rest_is_zero(args, 3))
		return -EINVAL;
	switch (operation) {
	case PR_CAP_AMBIENT_IS_SET:
		return !!(ambient & CAPABILITY_BIT(capability));
	case PR_CAP_AMBIENT_RAISE:
		return identity_set_ambient(task, ambient | CAPABILITY_BIT(capability));
	case PR_CAP_AMBIENT_LOWER:
		return identity_set_ambient(task, ambient & ~CAPABILITY_BIT(capability));
	case PR_CAP_AMBIENT_CLEAR_ALL:
		return capability ? -EINVAL : identity_set_ambient(task, 0);
	default:
		return -EINVAL;
	}
}

static long control_privileges(struct task *task, const struct syscall_args *args)
{
	const struct credentials *credentials = task->credentials;
	uint64_t value = arg_ulong(args, 1);
	switch (arg_int(args, 0)) {
	case PR_GET_KEEPCAPS:
		return !!(credentials->secure_bits & SECBIT_KEEP_CAPS);
	case PR_SET_KEEPCAPS:
		return value > 1 ? -EINVAL : identity_keep_capabilities(task, value);
	case PR_GET_SECUREBITS:
		return credentials->secure_bits;
	case PR_SET_SECUREBITS:
		return identity_set_secure_bits(task, value);
	case PR_CAPBSET_READ:
		return value > CAPABILITY_LAST
			       ? -EINVAL
			       : !!(credentials->capabilities.bounding & CAPABILITY_BIT(value));
	case PR_CAPBSET_DROP:
		return identity_drop_bounding(task, value);
	case PR_CAP_AMBIENT:
		return control_ambient(task, args);
	case PR_GET_SECCOMP:
		return syscall_filter_mode(task);
	case PR_SET_SECCOMP:
		if (value == SECCOMP_MODE_STRICT)
			return syscall_filter_set_strict(task);
		return value == SECCOMP_MODE_FILTER ? syscall_filter_add(task, arg_address(args, 2), 0)
						    : -EINVAL;
	case PR_GET_NO_NEW_PRIVS:
		return rest_is_zero(args, 1) ? task->no_new_privileges : -EINVAL;
	case PR_SET_NO_NEW_PRIVS:
		if (value != 1 || !rest_is_zero(args, 2))
			return -EINVAL;
		task->no_new_privileges = true;
		return 0;
	default:
		return -EINVAL;
	}
}

static long control_process(struct task *task, const struct syscall_args *args)
{
	struct process *process = task->process;
	uint64_t value = arg_ulong(args, 1);
	switch (arg_int(args, 0)) {
	case PR_GET_DUMPABLE:
		return process->dumpable;
	case PR_SET_DUMPABLE:
		if (value > 1)
			return -EINVAL;
		process->dumpable = value;
		return 0;
	case PR_GET_CHILD_SUBREAPER:
		return int_to_user(task, arg_address(args, 1), process->is_subreaper);
	case PR_SET_CHILD_SUBREAPER:
		process->is_subreaper = value;
		return 0;
	case PR_GET_THP_DISABLE:
		return rest_is_zero(args, 1) ? process->huge_pages_disabled : -EINVAL;
	case PR_SET_THP_DISABLE:
		if (!rest_is_zero(args, 2))
			return -EINVAL;
		process->huge_pages_disabled = value;
		return 0;
	default:
		return control_privileges(task, args);
	}
}

long sys_prctl(struct task *task, const struct syscall_args *args)
{
	uint64_t value = arg_ulong(args, 1);
	struct uaddr address = arg_address(args, 1);
	switch (arg_int(args, 0)) {
	case PR_GET_NAME:
		return copy_to_user(task, address, task->name, sizeof task->name);
	case PR_SET_NAME:
		return set_name(task, address);
	case PR_GET_PDEATHSIG:
		return int_to_user(task, address, task->parent_death_signal);
	case PR_SET_PDEATHSIG:
		if (value > SIGNAL_LAST)
			return -EINVAL;
		task->parent_death_signal = (int)value;
		return 0;
	case PR_GET_TIMERSLACK:
		return task->scheduling.timer_slack;
	case PR_SET_TIMERSLACK:
		task->scheduling.timer_slack =
			value ? (nanos)min_size(value, NEVER) : task->scheduling.default_timer_slack;
		return 0;
	case PR_GET_TID_ADDRESS:
		return copy_to_user(task, address, &task->clear_child_tid, sizeof task->clear_child_tid);
	case PR_GET_TIMING:
		return PR_TIMING_STATISTICAL;
	case PR_SET_TIMING:
		return value == PR_TIMING_STATISTICAL ? 0 : -EINVAL;
	case PR_GET_TSC:
		return int_to_user(task, address, PR_TSC_ENABLE);
	default:
		return control_process(task, args);
	}
}

long sys_seccomp(struct task *task, const struct syscall_args *args)
{
	unsigned flags = arg_uint(args, 1);
	struct uaddr argument = arg_address(args, 2);
	uint32_t action;
	switch (arg_uint(args, 0)) {
	case SECCOMP_SET_MODE_STRICT:
		return flags || !uaddr_is_null(argument) ? -EINVAL : syscall_filter_set_strict(task);
	case SECCOMP_SET_MODE_FILTER:
		return syscall_filter_add(task, argument, flags);
	case SECCOMP_GET_ACTION_AVAIL:
		if (flags)
			return -EINVAL;
		if (copy_from_user(task, &action, argument, sizeof action))
			return -EFAULT;
		return syscall_filter_knows_action(action) ? 0 : -EOPNOTSUPP;
	default:
		return -EINVAL;
	}
}

long sys_personality(struct task *task, const struct syscall_args *args)
{
	unsigned old = task->personality;
	if (arg_uint(args, 0) != PERSONALITY_QUERY)
		task->personality = arg_uint(args, 0);
	return old;
}
