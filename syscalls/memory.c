// Handlers for the calls that change or inspect an address space.
#include <sys/mman.h>

#include "platform/x86_64.h"
#include "sentry/mm/late.h"
#include "sentry/mm/memory.h"
#include "sentry/vfs/file.h"
#include "syscalls/syscall.h"

long sys_mmap(struct task *task, const struct syscall_args *args)
{
	struct map_request request = {
		.address = arg_ulong(args, 0),
		.length = arg_ulong(args, 1),
		.protection = arg_int(args, 2),
		.flags = arg_ulong(args, 3),
		.offset = arg_ulong(args, 5),
	};
	if (request.offset % GUEST_PAGE_SIZE)
		return -EINVAL;
	late_change_allow(task);
	if (request.flags & MAP_ANONYMOUS)
		return memory_map(task, &request);

	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 4));
	if (!file)
		return -EBADF;
	request.file = file;
	return memory_map(task, &request);
}

long sys_munmap(struct task *task, const struct syscall_args *args)
{
	late_change_allow(task);
	return memory_unmap(task, arg_ulong(args, 0), arg_ulong(args, 1));
}

long sys_brk(struct task *task, const struct syscall_args *args)
{
	late_change_allow(task);
	return (long)memory_set_break(task, arg_ulong(args, 0));
}

long sys_mremap(struct task *task, const struct syscall_args *args)
{
	struct remap_request request = {
		.address = arg_ulong(args, 0),
		.length = arg_ulong(args, 1),
		.new_length = arg_ulong(args, 2),
		.flags = arg_ulong(args, 3),
		.new_address = arg_ulong(args, 4),
	};
	return memory_remap(task, request);
}

long sys_remap_file_pages(struct task *task, const struct syscall_args *args)
{
	if (arg_ulong(args, 2) != 0)
		return -EINVAL;
	return memory_remap_file_pages(task, arg_ulong(args, 0), arg_ulong(args, 1), arg_ulong(args, 3),
				       arg_ulong(args, 4));
}

long sys_mprotect(struct task *task, const struct syscall_args *args)
{
	late_change_allow(task);
	return memory_protect(task, arg_ulong(args, 0), arg_ulong(args, 1), arg_ulong(args, 2));
}

long sys_mseal(struct task *task, const struct syscall_args *args)
{
	if (arg_ulong(args, 2) != 0)
		return -EINVAL;
	return memory_seal(task, arg_ulong(args, 0), arg_ulong(args, 1));
}

long sys_madvise(struct task *task, const struct syscall_args *args)
{
	return memory_advise(task, arg_ulong(args, 0), arg_ulong(args, 1), arg_int(args, 2));
}

long sys_msync(struct task *task, const struct syscall_args *args)
{
	return memory_sync(task, arg_ulong(args, 0), arg_ulong(args, 1), arg_int(args, 2));
}

long sys_mincore(struct task *task, const struct syscall_args *args)
{
	return memory_report_resident(task, arg_ulong(args, 0), arg_ulong(args, 1), arg_address(args, 2));
}

long sys_mlock(struct task *task, const struct syscall_args *args)
{
	return memory_lock(task, arg_ulong(args, 0), arg_ulong(args, 1), false);
}

long sys_mlock2(struct task *task, const struct syscall_args *args)
{
	unsigned flags = arg_uint(args, 2);
	if (flags & ~MLOCK_ONFAULT)
		return -EINVAL;
	return memory_lock(task, arg_ulong(args, 0), arg_ulong(args, 1), flags & MLOCK_ONFAULT);
}

long sys_munlock(struct task *task, const struct syscall_args *args)
{
	return memory_unlock(task, arg_ulong(args, 0), arg_ulong(args, 1));
}

long sys_mlockall(struct task *task, const struct syscall_args *args)
{
	return memory_lock_all(task, arg_int(args, 0));
}

long sys_munlockall(struct task *task, const struct syscall_args *args)
{
	return memory_unlock_all(task);
}

static long copy_remote(struct task *task, const struct syscall_args *args, bool writes)
{
	if (arg_ulong(args, 5) != 0)
		return -EINVAL;
	struct remote_copy request = {
		.pid = arg_int(args, 0),
		.writes = writes,
		.local_vector = arg_address(args, 1),
		.local_count = arg_ulong(args, 2),
		.remote_vector = arg_address(args, 3),
		.remote_count = arg_ulong(args, 4),
	};
	return memory_copy_remote(task, &request);
}

long sys_process_vm_readv(struct task *task, const struct syscall_args *args)
{
	return copy_remote(task, args, false);
}

long sys_process_vm_writev(struct task *task, const struct syscall_args *args)
{
	return copy_remote(task, args, true);
}
