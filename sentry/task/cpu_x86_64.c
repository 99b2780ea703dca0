#include "sentry/task/cpu.h"

#define TRAP_FLAG UINT64_C(0x100)

void cpu_syscall_arguments(const struct registers *registers, uint64_t args[6])
{
	args[0] = registers->rdi;
	args[1] = registers->rsi;
	args[2] = registers->rdx;
	args[3] = registers->r10;
	args[4] = registers->r8;
	args[5] = registers->r9;
}

void cpu_set_single_step(struct registers *registers, bool stepping)
{
	registers->eflags = (registers->eflags & ~TRAP_FLAG) | (stepping ? TRAP_FLAG : 0);
}

struct user_regs_struct cpu_export_registers(const struct registers *registers, int64_t syscall_number)
{
	return (struct user_regs_struct){
		.r8 = registers->r8,
		.r9 = registers->r9,
		.r10 = registers->r10,
		.r11 = registers->r11,
		.r12 = registers->r12,
		.r13 = registers->r13,
		.r14 = registers->r14,
		.r15 = registers->r15,
		.rdi = registers->rdi,
		.rsi = registers->rsi,
		.rbp = registers->rbp,
		.rbx = registers->rbx,
		.rdx = registers->rdx,
		.rax = registers->rax,
		.rcx = registers->rcx,
		.rsp = registers->rsp,
		.rip = registers->rip,
		.eflags = registers->eflags,
		.fs_base = registers->fs_base,
		.gs_base = registers->gs_base,
		.orig_rax = (uint64_t)syscall_number,
		.cs = USER_CODE_SEGMENT,
		.ss = USER_STACK_SEGMENT,
	};
}

// A base outside the user half is left as it was.
int64_t cpu_import_registers(struct registers *registers, const struct user_regs_struct *exported)
{
	*registers = (struct registers){
		.r8 = exported->r8,
		.r9 = exported->r9,
		.r10 = exported->r10,
		.r11 = exported->r11,
		.r12 = exported->r12,
		.r13 = exported->r13,
		.r14 = exported->r14,
		.r15 = exported->r15,
		.rdi = exported->rdi,
		.rsi = exported->rsi,
		.rbp = exported->rbp,
		.rbx = exported->rbx,
		.rdx = exported->rdx,
		.rax = exported->rax,
		.rcx = exported->rcx,
		.rsp = exported->rsp,
		.rip = exported->rip,
		.eflags = cpu_merge_flags(registers->eflags, exported->eflags),
		.fs_base = exported->fs_base < GUEST_ADDRESS_END ? exported->fs_base : registers->fs_base,
		.gs_base = exported->gs_base < GUEST_ADDRESS_END ? exported->gs_base : registers->gs_base,
	};
	return (int64_t)exported->orig_rax;
}
