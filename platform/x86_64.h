// A thread's registers and the shape of an address space on x86-64.
#pragma once

#include <stdint.h>

#define GUEST_PAGE_SIZE 4096UL
// The end of the user half of an address space.
#define GUEST_ADDRESS_END 0x7ffffffff000UL
#define SYSCALL_INSTRUCTION_SIZE 2

// From r8 to eflags, in the order of Linux's signal context.
struct registers {
	uint64_t r8, r9, r10, r11, r12, r13, r14, r15;
	uint64_t rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp;
	uint64_t rip, eflags;
	uint64_t fs_base, gs_base;
};
