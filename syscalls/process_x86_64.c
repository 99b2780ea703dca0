// The calls that only x86-64 has.
#include <asm/prctl.h>

#include "sentry/task/task.h"
#include "syscalls/syscall.h"

long sys_arch_prctl(struct task *task, const struct syscall_args *args)
{
	int code = arg_int(args, 0);
	if (code == ARCH_GET_CPUID)
		return 1; // the instruction is never made to fault
	if (code == ARCH_SET_CPUID)
		return -ENODEV;
	bool setting = code == ARCH_SET_FS || code == ARCH_SET_GS;
	if (!setting && code != ARCH_GET_FS && code != ARCH_GET_GS)
		return -EINVAL;

	struct registers *registers = context_registers(task->context);
	uint64_t *base =
		code == ARCH_SET_FS || code == ARCH_GET_FS ? &registers->fs_base : &registers->gs_base;
	if (!setting)
		return copy_to_user(task, arg_address(args, 1), base, sizeof *base);
	if (arg_ulong(args, 1) >= GUEST_ADDRESS_END)
		return -EPERM;
	*base = arg_ulong(args, 1);
	return 0;
}
