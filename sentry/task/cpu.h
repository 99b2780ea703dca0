// The parts that registers play in calls and in new threads, on x86-64.
#pragma once

#include <elf.h>
#include <linux/audit.h>
#include <stdbool.h>
#include <sys/user.h>

#include "platform/x86_64.h"

#define MACHINE_NAME "x86_64"
#define MACHINE_ELF EM_X86_64
#define MACHINE_AUDIT AUDIT_ARCH_X86_64
#define USER_CODE_SEGMENT 0x33
#define USER_STACK_SEGMENT 0x2b
// Results from its negative up to -1 are errors.
#define SYSCALL_MAX_ERRNO 4095

static inline long cpu_syscall_result(const struct registers *registers)
{
	return (long)registers->rax;
}

static inline void cpu_set_syscall_result(struct registers *registers, long result)
{
	registers->rax = (uint64_t)result;
}

// Steps back over the call, whose arguments are still in place, to make it again as `number`.
static inline void cpu_repeat_syscall(struct registers *registers, int64_t number)
{
	registers->rax = (uint64_t)number;
	registers->rip -= SYSCALL_INSTRUCTION_SIZE;
}

static inline uint64_t cpu_stack_pointer(const struct registers *registers)
{
	return registers->rsp;
}

static inline void cpu_set_stack_pointer(struct registers *registers, uint64_t pointer)
{
	registers->rsp = pointer;
}

static inline void cpu_set_thread_pointer(struct registers *registers, uint64_t pointer)
{
	registers->fs_base = pointer;
}

// The workload may choose the arithmetic, trap, direction, resume and alignment flags only.
static inline uint64_t cpu_merge_flags(uint64_t current, uint64_t wanted)
{
	const uint64_t choosable = 0x50dd5;
	return (current & ~choosable) | (wanted & choosable);
}

static inline uint64_t cpu_instruction_pointer(const struct registers *registers)
{
	return registers->rip;
}

void cpu_syscall_arguments(const struct registers *registers, uint64_t args[6]);
void cpu_set_single_step(struct registers *registers, bool stepping);

// To and from the form that ptrace and core files use, which also holds the number of the current call.
struct user_regs_struct cpu_export_registers(const struct registers *registers, int64_t syscall_number);
int64_t cpu_import_registers(struct registers *registers, const struct user_regs_struct *exported);
