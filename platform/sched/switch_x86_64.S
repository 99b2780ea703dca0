// Switching stacks. Only the registers that a call must preserve are saved.

	.text
	.globl stack_switch, stack_prepare

	.type stack_switch, @function
stack_switch:
	push %rbp
	push %rbx
	push %r12
	push %r13
	push %r14
	push %r15
	mov %rsp, (%rdi)
	mov %rsi, %rsp
	pop %r15
	pop %r14
	pop %r13
	pop %r12
	pop %rbx
	pop %rbp
	ret
	.size stack_switch, . - stack_switch

	.type stack_prepare, @function
stack_prepare:
	lea -56(%rdi), %rax
	mov %rsi, 32(%rax)		// rbx
	movq $0, 40(%rax)		// rbp
	lea stack_bottom(%rip), %rdx
	mov %rdx, 48(%rax)
	ret
	.size stack_prepare, . - stack_prepare

	.type stack_bottom, @function
stack_bottom:
	.cfi_startproc
	.cfi_undefined %rip		// backtraces end here
	call *%rbx
	ud2
	.cfi_endproc
	.size stack_bottom, . - stack_bottom

	.section .note.GNU-stack, "", @progbits
