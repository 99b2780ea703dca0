// Registers, as the stub's signal frames hold them.
#include <asm/prctl.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"
#include "platform/seccomp/seccomp.h"

enum {
	FRAME_HAS_XSTATE = 1,
	FRAME_HAS_SS = 2,
	FRAME_STRICT_SS = 4,
	ACTION_HAS_RESTORER = 0x04000000,
};

#define USER_SEGMENTS (0x33 | 0x2bLL << 48) // cs and ss
#define GENERAL_REGISTERS_SIZE offsetof(struct registers, fs_base)

_Static_assert(GENERAL_REGISTERS_SIZE == REG_CSGSFS * sizeof(greg_t), "registers are in the frame's order");
_Static_assert((int)MAX_FPU_SIZE <= (int)MAILBOX_FPU_BYTES, "the FPU state fits the mailbox");

static uint64_t mailbox_fpu_address(const struct seated_context *stub)
{
	return seat_address(stub) + offsetof(struct seat, mailbox.fpu);
}

void frame_load_registers(struct context *context)
{
	struct seated_context *stub = seated(context);
	if (!stub->has_frame && turn_await_birth(stub)) {
		turn_give(stub, COMMAND_CAPTURE, 0);
		stub->has_frame = turn_await(stub);
	}
	stub->fpu_address = mailbox_fpu_address(stub);
	const ucontext_t *frame = seat_view(stub, READ_ONCE(stub->mailbox->frame) & ~7ULL, sizeof *frame);
	if (!stub->has_frame || !frame)
		return;
	memcpy(&context->registers, frame->uc_mcontext.gregs, GENERAL_REGISTERS_SIZE);
	uint64_t fpu_address = (uint64_t)READ_ONCE(frame->uc_mcontext.fpregs);
	if (seat_view(stub, fpu_address, fpu_size()))
		stub->fpu_address = fpu_address;
	if (host_has_fsgsbase()) {
		context->registers.fs_base = READ_ONCE(stub->mailbox->fs_base);
		context->registers.gs_base = READ_ONCE(stub->mailbox->gs_base);
	}
}

void frame_get_fpu(struct context *context, void *state)
{
	struct seated_context *stub = seated(context);
	memcpy(state, seat_view(stub, stub->fpu_address, fpu_size()), fpu_size());
}

void frame_set_fpu(struct context *context, const void *state)
{
	struct seated_context *stub = seated(context);
	memcpy(stub->mailbox->fpu, state, fpu_size());
	stub->fpu_address = mailbox_fpu_address(stub);
}

// Without FSGSBASE only the host kernel can set the bases.
static void order_bases(struct seated_context *stub)
{
	const struct registers *registers = &stub->context.registers;
	if (stub->fs_base == registers->fs_base && stub->gs_base == registers->gs_base)
		return;
	stub->fs_base = registers->fs_base;
	stub->gs_base = registers->gs_base;
	const struct host_call calls[] = {
		{SYS_arch_prctl, {ARCH_SET_FS, stub->fs_base}},
		{SYS_arch_prctl, {ARCH_SET_GS, stub->gs_base}},
	};
	int64_t results[ARRAY_SIZE(calls)];
	turn_order(&stub->context, calls, ARRAY_SIZE(calls), results);
}

void frame_prepare_resume(struct seated_context *stub)
{
	if (!host_has_fsgsbase())
		order_bases(stub);
	const struct registers *registers = &stub->context.registers;
	struct mailbox *mailbox = stub->mailbox;
	mailbox->fs_base = registers->fs_base;
	mailbox->gs_base = registers->gs_base;

	// The kernel reads up to the first word of the signal mask, which stays empty.
	ucontext_t *frame = memset(&mailbox->resume, 0, offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t));
	frame->uc_flags = FRAME_HAS_XSTATE | FRAME_HAS_SS | FRAME_STRICT_SS;
	frame->uc_stack = (stack_t){.ss_sp = (void *)seat_address(stub), .ss_size = STUB_STACK_SIZE};
	memcpy(frame->uc_mcontext.gregs, registers, GENERAL_REGISTERS_SIZE);
	frame->uc_mcontext.gregs[REG_CSGSFS] = USER_SEGMENTS;
	frame->uc_mcontext.fpregs = (fpregset_t)stub->fpu_address;
}

int frame_install_handlers(void)
{
	uint64_t area = stub_area_address();
	if (sigaltstack(&(stack_t){.ss_sp = (void *)(area + STUB_SEATS_OFFSET), .ss_size = STUB_STACK_SIZE},
			NULL))
		return host_error();
	// The stub touches the workload's memory, so it must be able to fault inside its own handler.
	const struct {
		uint64_t handler, flags, restorer, mask;
	} action = {
		area + stub_image_header()->signal_handler,
		SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | ACTION_HAS_RESTORER,
		area + stub_image_header()->signal_return,
		~(1ULL << (SIGSEGV - 1) | 1ULL << (SIGBUS - 1)),
	};
	static const int signals[] = {
		SIGSYS, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, STUB_INTERRUPT_SIGNAL};
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (syscall(SYS_rt_sigaction, signals[i], &action, NULL, sizeof action.mask))
			return host_error();
	return 0;
}
