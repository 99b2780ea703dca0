// What a task asks of the machine: its names, its size, and random bytes.
#include <string.h>
#include <sys/random.h>
#include <sys/sysinfo.h>

#include "base/alloc.h"
#include "base/host.h"
#include "sentry/mm/io.h"
#include "sentry/task/machine.h"
#include "sentry/task/task.h"
#include "syscalls/syscall.h"

#define NAME_SIZE sizeof(machine()->names.nodename)
#define RANDOM_CHUNK (16 * KIB)

long sys_uname(struct task *task, const struct syscall_args *args)
{
	return copy_to_user(task, arg_address(args, 0), &machine()->names, sizeof machine()->names);
}

static int set_name(struct task *task, const struct syscall_args *args, char *field)
{
	char name[NAME_SIZE] = "";
	size_t length = arg_uint(args, 1);
	if (!task_capable(task, CAP_SYS_ADMIN))
		return -EPERM;
	if (length >= sizeof name)
		return -EINVAL;
	if (copy_from_user(task, name, arg_address(args, 0), length))
		return -EFAULT;
	memcpy(field, name, sizeof name);
	return 0;
}

long sys_sethostname(struct task *task, const struct syscall_args *args)
{
	return set_name(task, args, machine()->names.nodename);
}

long sys_setdomainname(struct task *task, const struct syscall_args *args)
{
	return set_name(task, args, machine()->names.domainname);
}

long sys_sysinfo(struct task *task, const struct syscall_args *args)
{
	struct sysinfo info;
	memset(&info, 0, sizeof info);
	info.uptime = (clock_read(CLOCK_BOOTTIME) + SECOND - 1) / SECOND;
	info.totalram = machine()->memory_bytes;
	info.freeram = info.totalram - min_size(mem_in_use(), info.totalram);
	info.procs = (unsigned short)task_statistics()->tasks;
	info.mem_unit = 1;
	return copy_to_user(task, arg_address(args, 0), &info, sizeof info);
}

long sys_getrandom(struct task *task, const struct syscall_args *args)
{
	unsigned flags = arg_uint(args, 2);
	if (flags & ~(GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE) ||
	    (flags & GRND_RANDOM && flags & GRND_INSECURE))
		return -EINVAL;
	struct io io;
	int error =
		io_from_user(&io, task, arg_address(args, 0), min_size(arg_ulong(args, 1), IO_MAX_TRANSFER));
	if (error)
		return error;
	for (;;) {
		char bytes[RANDOM_CHUNK];
		long moved = host_result(getrandom(bytes, min_size(io_left(&io), sizeof bytes), 0));
		if (moved > 0)
			moved = io_put(&io, bytes, (size_t)moved);
		if (moved < 0 && !io.done)
			return moved;
		if (moved < 0 || !io_left(&io) || signal_pending(task))
			return (long)io.done;
		fiber_yield();
	}
}
