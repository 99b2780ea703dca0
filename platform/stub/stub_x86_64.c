// Turns signals and shortcuts into events for the Sentry, and carries out its commands.
#include "platform/stub/stub.h"

#include <asm/prctl.h>
#include <linux/audit.h>

#include "platform/x86_64.h"

enum {
	HIGHEST_ERRNO = 4095,
};

static bool within(uint64_t address, const void *begin, const void *end)
{
	return address >= (uint64_t)begin && address < (uint64_t)end;
}

static void save_bases(struct mailbox *mailbox)
{
	if (!stub_header.has_fsgsbase)
		return;
	uint64_t gs_base;
	__asm__ volatile("rdfsbase %0; rdgsbase %1" : "=r"(mailbox->fs_base), "=r"(gs_base));
	mailbox->gs_base = gs_base == (uint64_t)mailbox ? 0 : gs_base;
}

// The Sentry reads the base afresh at each stop.
bool stub_arch_prctl(const uint64_t *args)
{
	if ((int32_t)args[0] != ARCH_SET_FS || args[1] >= GUEST_ADDRESS_END || !stub_header.has_fsgsbase)
		return false;
	__asm__ volatile("wrfsbase %0" : : "r"(args[1]));
	return true;
}

// While the workload has no use for GS, it leads shortcuts to the mailbox.
static _Noreturn void resume(struct mailbox *mailbox)
{
	if (stub_header.has_fsgsbase) {
		uint64_t gs_base = mailbox->gs_base ? mailbox->gs_base : (uint64_t)mailbox;
		__asm__ volatile("wrfsbase %0; wrgsbase %1" : : "r"(mailbox->fs_base), "r"(gs_base));
	}
	stub_resume(&mailbox->resume);
}

static void carry_out_orders(struct mailbox *mailbox)
{
	uint64_t done = 0;
	while (done < mailbox->value) {
		const struct host_call *call = &mailbox->orders[done];
		int64_t result = call->number == HOST_CALL_SWAP_WORD
					 ? stub_swap_word(call->args[0], call->args[1], call->args[2])
					 : stub_host_call(call);
		mailbox->results[done++] = result;
		if (result < 0 && result >= -HIGHEST_ERRNO)
			break;
	}
	mailbox->value = done;
}

// Returns on COMMAND_RETURN and COMMAND_CAPTURE.
static void converse(struct mailbox *mailbox, enum mailbox_message event, bool nearby)
{
	for (;;) {
		hand_over(mailbox, event, nearby);
		apply_writes(mailbox);
		if (mailbox->message == COMMAND_RESUME)
			resume(mailbox);
		if (mailbox->message == COMMAND_ORDERS) {
			carry_out_orders(mailbox);
		} else if (mailbox->message != COMMAND_ORDER_AND_RETURN) {
			return;
		} else if (stub_host_call(&mailbox->orders[0]) >= 0) {
			mailbox->message = COMMAND_RETURN;
			return;
		}
		event = EVENT_ORDERS_DONE;
		nearby = true;
	}
}

static void ask_syscall(struct mailbox *mailbox, enum mailbox_message event, bool must_post)
{
	fill_windows(mailbox);
	uint64_t question = must_post ? 0 : question_of(mailbox);
	note_question(mailbox, question);
	if (!must_post && answer_here(mailbox, question))
		return;
	converse(mailbox, event, syscall_needs_gate(mailbox->value));
	if (question && mailbox->message == COMMAND_RETURN)
		remember_failure(&mailbox->answers, question, (int64_t)mailbox->value);
}

void stub_on_shortcut(struct mailbox *mailbox)
{
	struct shortcut *shortcut = &mailbox->shortcut;
	mailbox->value = shortcut->rax;
	for (int i = 0; i < 6; i++)
		mailbox->args[i] = shortcut->args[i];
	ask_syscall(mailbox, EVENT_SHORTCUT, false);
	if (mailbox->message == COMMAND_RETURN)
		shortcut->rax = mailbox->value;
	else
		shortcut->capture = 1;
}

static const uint8_t argument_registers[6] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};

static void finish_shortcut(struct shortcut *shortcut, greg_t *registers)
{
	for (int i = 0; i < 6; i++)
		registers[argument_registers[i]] = (greg_t)shortcut->args[i];
	registers[REG_RAX] = (greg_t)shortcut->rax;
	registers[REG_RSP] = (greg_t)shortcut->rsp;
	registers[REG_RIP] = registers[REG_RCX] = (greg_t)shortcut->rip;
	registers[REG_EFL] = registers[REG_R11] = (greg_t)shortcut->eflags;
}

static void on_trap(struct mailbox *mailbox, const siginfo_t *info, greg_t *registers)
{
	mailbox->value = (uint64_t)(int64_t)info->si_syscall;
	uint64_t site = (uint64_t)info->si_call_addr;
	mailbox->site = site_turns_hot(mailbox, site) ? site : 0;
	for (int i = 0; i < 6; i++)
		mailbox->args[i] = (uint64_t)registers[argument_registers[i]];
	bool foreign = info->si_arch != AUDIT_ARCH_X86_64 || info->si_syscall & X32_SYSCALL_BIT;
	ask_syscall(mailbox, foreign ? EVENT_FOREIGN_SYSCALL : EVENT_SYSCALL, foreign || mailbox->site);
	registers[REG_RAX] = (greg_t)mailbox->value;
}

static void on_fault(struct mailbox *mailbox, const siginfo_t *info, const greg_t *registers)
{
	mailbox->value = (uint64_t)info->si_signo;
	mailbox->args[0] = (uint64_t)info->si_code;
	mailbox->args[1] = (uint64_t)info->si_addr;
	mailbox->args[2] = (uint64_t)registers[REG_TRAPNO];
	mailbox->args[3] = (uint64_t)registers[REG_ERR];
	converse(mailbox, EVENT_FAULT, true);
}

void stub_on_signal(int signal, siginfo_t *info, ucontext_t *frame)
{
	struct mailbox *mailbox = &((struct seat *)((uint64_t)frame & -(uint64_t)STUB_SEAT_SIZE))->mailbox;
	greg_t *registers = frame->uc_mcontext.gregs;
	uint64_t address = (uint64_t)registers[REG_RIP];
	bool from_kernel = info->si_code > 0;

	if (from_kernel && within(address, stub_guarded_begin, stub_guarded_end)) {
		registers[REG_RIP] = (greg_t)stub_guarded_failure;
		return;
	}
	if (within(address, stub_shortcut_exit, stub_shortcut_end)) {
		finish_shortcut(&mailbox->shortcut, registers);
		from_kernel = false;
	} else if (!from_kernel && address - stub_area() < STUB_CODE_SIZE) {
		// In the middle of a shortcut the workload's registers are in no fit state: stop on the way
		// out.
		mailbox->shortcut.capture = 1;
		return;
	}

	mailbox->shortcut.capture = 0;
	mailbox->frame = (uint64_t)frame;
	save_bases(mailbox);
	if (!from_kernel)
		converse(mailbox, EVENT_INTERRUPT, true);
	else if (signal == SIGSYS && info->si_code == SIGNAL_FROM_SECCOMP)
		on_trap(mailbox, info, registers);
	else
		on_fault(mailbox, info, registers);
}

static void begin(struct mailbox *mailbox)
{
	for (;;)
		converse(mailbox, EVENT_ORDERS_DONE, true);
}

// A new thread has its seat already. A forked stub has none, and `birth` holds its slot and how many it
// inherited.
void stub_on_clone(struct mailbox *mailbox, uint64_t birth)
{
	if (!mailbox) {
		struct host_call calls[2];
		uint32_t count =
			birth_calls(calls, stub_area(), stub_header.seats_fd, (uint32_t)birth, birth >> 32);
		ring_nearby((uint32_t)birth);
		for (uint32_t i = 0; i < count; i++)
			if (stub_host_call(&calls[i]) < 0)
				__builtin_trap();
		mailbox = &((struct seat *)(stub_area() + STUB_SEATS_OFFSET))->mailbox;
	}
	stub_call_on_stack(begin, mailbox);
}
