// The stub's entry points, and its only syscall instructions.
#include "platform/stub/abi.h"

#define SYS_RT_SIGRETURN 15
#define SYS_CLONE 56
#define EFAULT 14

	.section .header, "ax"
	.globl stub_header
stub_header:
	.long signal_entry - stub_header
	.long signal_return - stub_header
	.long host_calls_begin - stub_header
	.long host_calls_end - stub_header
	.long shortcut_entry - stub_header
	.long shortcut_tag - 4 - stub_header
	.long traced_call - stub_header
	.long traced_swap - stub_header
	.long 0, 0

	.globl stub_host_call, stub_resume, stub_call_on_stack
host_calls_begin:
stub_host_call:
	mov (%rdi), %rax
	mov 16(%rdi), %rsi
	mov 24(%rdi), %rdx
	mov 32(%rdi), %r10
	mov 40(%rdi), %r8
	mov 48(%rdi), %r9
	mov 8(%rdi), %rdi
	cmp $SYS_CLONE, %rax
	je 1f
	syscall
	ret
1:	syscall
	test %rax, %rax
	jz 2f
	ret
2:	mov %r10, %rdi			// two arguments that the host ignores tell the child who it is
	mov %r8, %rsi
	call stub_on_clone

stub_resume:
	mov %rdi, %rsp
signal_return:
	mov $SYS_RT_SIGRETURN, %eax
	syscall

traced_call:
	syscall
	int3
host_calls_end:

traced_swap:
	lock cmpxchg %edx, (%rdi)
	int3

// The workload's alignment-check flag outlives the delivery of a signal.
signal_entry:
	pushq $0x202
	popfq
	jmp stub_on_signal

stub_call_on_stack:
	mov %rdi, %rax
	mov %rsi, %rdi
	mov %rsi, %rsp
	call *%rax

// A fault between these two labels continues at stub_guarded_failure.
	.globl stub_guarded_begin, stub_guarded_end, stub_guarded_failure
	.globl stub_copy, stub_clear, stub_copy_string, stub_swap_word
stub_guarded_begin:
stub_copy:
	mov %rdx, %rcx
	mov %rdx, %rax
	rep movsb
	ret

stub_clear:
	mov %rsi, %rcx
	xor %eax, %eax
	rep stosb
	ret

stub_copy_string:
	xor %eax, %eax
1:	cmp %rdx, %rax
	je stub_guarded_failure
	movzbl (%rsi, %rax), %ecx
	mov %cl, (%rdi, %rax)
	inc %rax
	test %ecx, %ecx
	jnz 1b
	ret

stub_swap_word:
	mov %esi, %eax
	lock cmpxchg %edx, (%rdi)
	ret
stub_guarded_end:
stub_guarded_failure:
	mov $-EFAULT, %rax
	ret

// A syscall without a trap. A rewritten site jumps here with the number in rax and, in r11, the address after
// its syscall instruction; rcx is free, as it is across that instruction. No flag changes before it is saved.
	.globl stub_shortcut_exit, stub_shortcut_end
shortcut_entry:
	rdgsbase %rcx
	bswap %rcx
	lea 0x7fffffff(%rcx), %ecx
shortcut_tag:
	jrcxz 1f
	lea -2(%r11), %rcx		// the workload has its own use for GS: take the trap
	jmp *%rcx
1:	mov %rsp, %gs:SHORTCUT_RSP
	mov %r11, %gs:SHORTCUT_RIP
	rdgsbase %rcx
	mov %rcx, %rsp			// the stack ends where the mailbox starts
	pushfq
	popq SHORTCUT_EFLAGS(%rcx)
	cld
	mov %rax, SHORTCUT_RAX(%rcx)
	mov %rdi, SHORTCUT_RDI(%rcx)
	mov %rsi, SHORTCUT_RSI(%rcx)
	mov %rdx, SHORTCUT_RDX(%rcx)
	mov %r10, SHORTCUT_R10(%rcx)
	mov %r8, SHORTCUT_R8(%rcx)
	mov %r9, SHORTCUT_R9(%rcx)
	mov %rcx, %rdi
	call stub_on_shortcut

// A signal between these two labels finishes the return itself, from the saved registers.
stub_shortcut_exit:
	cmpl $0, SHORTCUT_CAPTURE(%rsp)
	jne 2f
	mov SHORTCUT_RAX(%rsp), %rax
	mov SHORTCUT_RDI(%rsp), %rdi
	mov SHORTCUT_RSI(%rsp), %rsi
	mov SHORTCUT_RDX(%rsp), %rdx
	mov SHORTCUT_R10(%rsp), %r10
	mov SHORTCUT_R8(%rsp), %r8
	mov SHORTCUT_R9(%rsp), %r9
	mov SHORTCUT_RIP(%rsp), %rcx
	mov SHORTCUT_EFLAGS(%rsp), %r11
	push %r11
	popfq
	mov SHORTCUT_RSP(%rsp), %rsp
	jmp *%rcx
2:	mov $-1, %eax
	syscall				// outside the filter's range, so it traps
	ud2
stub_shortcut_end:

	.section .note.GNU-stack, "", @progbits
