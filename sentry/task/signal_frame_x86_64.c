#include "sentry/task/signal_frame.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/mm/mm.h"
#include "sentry/task/cpu.h"
#include "sentry/task/signal_action.h"

#define RED_ZONE 128
#define FPU_ALIGNMENT 64
#define FLAGS_CLEARED_FOR_HANDLER 0x10500 // trap, direction, resume
#define CONTEXT_FLAGS 7                   // has extended state; has the stack segment; restore it strictly

// The part of `struct registers` that a frame holds.
#define SAVED_REGISTERS_SIZE offsetof(struct registers, fs_base)

struct machine_context {
	uint8_t registers[SAVED_REGISTERS_SIZE];
	uint16_t cs, gs, fs, ss;
	uint64_t error_code, trap_number, old_mask, fault_address;
	uint64_t fpu_state;
	uint64_t reserved[8];
};

struct user_context {
	uint64_t flags, link;
	struct signal_stack stack;
	struct machine_context machine;
	signal_set mask;
};

struct signal_frame {
	uint64_t return_address;
	struct user_context context;
	siginfo_t info;
};

_Static_assert(sizeof(struct signal_frame) == 440, "the frame is Linux's");

// Where the frame goes, and the FPU state above it.
struct placement {
	uint64_t frame, fpu;
};

static int place_frame(const struct signal_stack *alternate, bool wants_alternate, uint64_t pointer,
		       size_t fpu_size, struct placement *out)
{
	uint64_t top = pointer - RED_ZONE;
	bool confined = signal_stack_in_use(alternate, pointer);
	if (wants_alternate && alternate->size && !signal_stack_in_use(alternate, top)) {
		top = alternate->base + alternate->size;
		confined = true;
	}
	out->fpu = align_down(top - fpu_size, FPU_ALIGNMENT);
	// As after a call instruction.
	out->frame = align_down(out->fpu - sizeof(struct signal_frame), 16) - sizeof(uint64_t);
	return confined && !signal_stack_holds(alternate, out->frame) ? -EFAULT : 0;
}

static void save_context(struct user_context *context, const struct task *task,
			 const struct registers *registers, signal_set mask)
{
	context->flags = CONTEXT_FLAGS;
	context->stack = task->signals.stack;
	context->mask = mask;
	struct machine_context *machine = &context->machine;
	memcpy(machine->registers, registers, SAVED_REGISTERS_SIZE);
	machine->cs = USER_CODE_SEGMENT;
	machine->ss = USER_STACK_SEGMENT;
	machine->error_code = task->signals.error_code;
	machine->trap_number = task->signals.trap_number;
	machine->fault_address = task->signals.fault_address;
	machine->old_mask = mask;
}

static int write_to_stack(struct task *task, uint64_t address, const void *data, size_t size)
{
	int error = copy_to_user(task, uaddr_of(address), data, size);
	if (error && mm_handle_fault(task, address))
		error = copy_to_user(task, uaddr_of(address), data, size);
	return error;
}

int signal_frame_push(struct task *task, const siginfo_t *info, const struct signal_action *action,
		      signal_set mask)
{
	if (!(action->flags & ACTION_RESTORER))
		return -EFAULT;
	struct registers saved = *context_registers(task->context);
	size_t fpu_size = context_fpu_size(task->context);
	struct placement place;
	int error =
		place_frame(&task->signals.stack, action->flags & SA_ONSTACK, saved.rsp, fpu_size, &place);
	if (error)
		return error;

	size_t fpu_offset = place.fpu - place.frame;
	SCOPED_MEM struct signal_frame *frame = mem_alloc(fpu_offset + fpu_size);
	if (!frame)
		return -ENOMEM;
	frame->return_address = action->restorer;
	frame->info = *info;
	save_context(&frame->context, task, &saved, mask);
	frame->context.machine.fpu_state = place.fpu;
	context_get_fpu(task->context, (char *)frame + fpu_offset);
	error = write_to_stack(task, place.frame, frame, fpu_offset + fpu_size);
	if (error)
		return error;

	context_reset_fpu(task->context);
	struct registers *registers = context_registers(task->context);
	registers->rip = action->handler;
	registers->rsp = place.frame;
	registers->rdi = (uint64_t)info->si_signo;
	registers->rsi = place.frame + offsetof(struct signal_frame, info);
	registers->rdx = place.frame + offsetof(struct signal_frame, context);
	registers->rax = 0;
	registers->eflags &= ~(uint64_t)FLAGS_CLEARED_FOR_HANDLER;
	return 0;
}

static int restore_fpu(struct task *task, struct uaddr from)
{
	if (uaddr_is_null(from)) {
		context_reset_fpu(task->context);
		return 0;
	}
	size_t size = context_fpu_size(task->context);
	SCOPED_MEM void *state = mem_alloc_raw(size);
	if (!state)
		return -ENOMEM;
	int error = copy_from_user(task, state, from, size);
	return error ? error : context_set_fpu(task->context, state);
}

int signal_frame_pop(struct task *task)
{
	// The handler's return has popped the frame's first word.
	struct registers *registers = context_registers(task->context);
	struct user_context context;
	int error = copy_from_user(task, &context, uaddr_of(registers->rsp), sizeof context);
	if (error)
		return error;

	uint64_t flags = registers->eflags;
	memcpy(registers, context.machine.registers, SAVED_REGISTERS_SIZE);
	registers->eflags = cpu_merge_flags(flags, registers->eflags);
	task->registers_set = true;
	task->syscall_number = -1;
	task->restart.resume = NULL;
	signal_set_mask(task, context.mask);

	// A stack that sigaltstack would refuse is left as it is.
	struct signal_stack stack = task->signals.stack;
	if (signal_stack_set(&stack, context.stack, registers->rsp) == 0)
		task->signals.stack = stack;
	return restore_fpu(task, uaddr_of(context.machine.fpu_state));
}
