// User and group ids, and capabilities.
#include "sentry/task/identity.h"
#include "sentry/task/lookup.h"
#include "syscalls/syscall.h"

long sys_getuid(struct task *task, const struct syscall_args *args)
{
	return task->credentials->uid;
}

long sys_geteuid(struct task *task, const struct syscall_args *args)
{
	return task->credentials->euid;
}

long sys_getgid(struct task *task, const struct syscall_args *args)
{
	return task->credentials->gid;
}

long sys_getegid(struct task *task, const struct syscall_args *args)
{
	return task->credentials->egid;
}

static int ids_to_user(struct task *task, const struct syscall_args *args, enum id_kind kind)
{
	struct id_set ids = credentials_ids(task->credentials, kind);
	if (copy_to_user(task, arg_address(args, 0), &ids.real, sizeof ids.real) ||
	    copy_to_user(task, arg_address(args, 1), &ids.effective, sizeof ids.effective))
		return -EFAULT;
	return copy_to_user(task, arg_address(args, 2), &ids.saved, sizeof ids.saved);
}

long sys_getresuid(struct task *task, const struct syscall_args *args)
{
	return ids_to_user(task, args, ID_USER);
}

long sys_getresgid(struct task *task, const struct syscall_args *args)
{
	return ids_to_user(task, args, ID_GROUP);
}

long sys_setuid(struct task *task, const struct syscall_args *args)
{
	return identity_set(task, ID_USER, arg_uint(args, 0));
}

long sys_setgid(struct task *task, const struct syscall_args *args)
{
	return identity_set(task, ID_GROUP, arg_uint(args, 0));
}

long sys_setreuid(struct task *task, const struct syscall_args *args)
{
	return identity_set_pair(task, ID_USER, arg_uint(args, 0), arg_uint(args, 1));
}

long sys_setregid(struct task *task, const struct syscall_args *args)
{
	return identity_set_pair(task, ID_GROUP, arg_uint(args, 0), arg_uint(args, 1));
}

long sys_setresuid(struct task *task, const struct syscall_args *args)
{
	return identity_set_all(task, ID_USER, arg_uint(args, 0), arg_uint(args, 1), arg_uint(args, 2));
}

long sys_setresgid(struct task *task, const struct syscall_args *args)
{
	return identity_set_all(task, ID_GROUP, arg_uint(args, 0), arg_uint(args, 1), arg_uint(args, 2));
}

long sys_setfsuid(struct task *task, const struct syscall_args *args)
{
	return identity_set_filesystem(task, ID_USER, arg_uint(args, 0));
}

long sys_setfsgid(struct task *task, const struct syscall_args *args)
{
	return identity_set_filesystem(task, ID_GROUP, arg_uint(args, 0));
}

long sys_getgroups(struct task *task, const struct syscall_args *args)
{
	int room = arg_int(args, 0), count = (int)task->credentials->group_count;
	if (room == 0 || (room > 0 && count == 0))
		return count;
	if (room < count)
		return -EINVAL;
	return copy_to_user(task, arg_address(args, 1), task->credentials->groups, count * sizeof(gid_t))
		       ? -EFAULT
		       : count;
}

long sys_setgroups(struct task *task, const struct syscall_args *args)
{
	return identity_set_groups(task, arg_address(args, 1), arg_uint(args, 0));
}

// Gives the size of the data that goes with the header's version. A caller that names an unknown version is
// told the current one.
static int capability_header_from_user(struct task *task, struct uaddr from, pid_t *tid)
{
	struct __user_cap_header_struct header;
	if (copy_from_user(task, &header, from, sizeof header))
		return -EFAULT;
	*tid = header.pid;
	if (header.version == _LINUX_CAPABILITY_VERSION_1)
		return sizeof(struct __user_cap_data_struct);
	if (header.version == _LINUX_CAPABILITY_VERSION_2 || header.version == _LINUX_CAPABILITY_VERSION_3)
		return 2 * sizeof(struct __user_cap_data_struct);
	header.version = _LINUX_CAPABILITY_VERSION_3;
	return copy_to_user(task, from, &header.version, sizeof header.version) ? -EFAULT : -EINVAL;
}

long sys_capget(struct task *task, const struct syscall_args *args)
{
	pid_t tid;
	struct uaddr to = arg_address(args, 1);
	int size = capability_header_from_user(task, arg_address(args, 0), &tid);
	if (uaddr_is_null(to))
		return size == -EFAULT ? -EFAULT : 0;
	if (size < 0)
		return size;
	const struct task *target = task_find_or_self(task, tid);
	if (!target)
		return tid < 0 ? -EINVAL : -ESRCH;

	struct capabilities own = target->credentials->capabilities;
	struct __user_cap_data_struct halves[2] = {
		{(uint32_t)own.effective, (uint32_t)own.permitted, (uint32_t)own.inheritable},
		{own.effective >> 32, own.permitted >> 32, own.inheritable >> 32},
	};
	return copy_to_user(task, to, halves, (size_t)size);
}

long sys_capset(struct task *task, const struct syscall_args *args)
{
	pid_t tid;
	int size = capability_header_from_user(task, arg_address(args, 0), &tid);
	if (size < 0)
		return size;
	if (tid != 0 && tid != task->tid)
		return -EPERM;
	struct __user_cap_data_struct halves[2] = {0};
	if (copy_from_user(task, halves, arg_address(args, 1), (size_t)size))
		return -EFAULT;
	struct capabilities wanted = {
		.effective = halves[0].effective | (uint64_t)halves[1].effective << 32,
		.permitted = halves[0].permitted | (uint64_t)halves[1].permitted << 32,
		.inheritable = halves[0].inheritable | (uint64_t)halves[1].inheritable << 32,
	};
	return identity_set_capabilities(task, wanted);
}
