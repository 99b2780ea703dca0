// What a tracer may ask.
#include <errno.h>
#include <string.h>

#include "sentry/mm/mm.h"
#include "sentry/task/cpu.h"
#include "sentry/task/trace.h"
#include "sentry/task/trace_registers.h"

#define KNOWN_OPTIONS (PTRACE_O_MASK & ~PTRACE_O_SUSPEND_SECCOMP)

static int trace_me(struct task *task)
{
	const struct process *parent = task->process->parent;
	struct task *tracer = task_find(task->process->parent_tid);
	if (!tracer || tracer->exiting || tracer->process != parent)
		tracer = process_live_thread(parent);
	bool parent_is_init = !parent->parent;
	if (task->tracee || !tracer || parent_is_init)
		return -EPERM;
	return tracee_attach(task, tracer, 0, false);
}

static int attach(struct task *tracer, struct task *task, uint64_t options, bool seize)
{
	if (options & ~(uint64_t)KNOWN_OPTIONS)
		return -EIO;
	if (task->process == tracer->process || task->tracee || task->exiting || !task->mm ||
	    !task_may_inspect(tracer, task))
		return -EPERM;
	int error = tracee_attach(task, tracer, (unsigned)options, seize);
	if (!error && !seize)
		tracee_request_first_stop(task);
	return error;
}

static int peek(struct task *tracer, const struct tracee *tracee, struct uaddr from, struct uaddr to)
{
	uint64_t word;
	if (mm_read(tracee->task->mm, from, &word, sizeof word) != sizeof word)
		return -EIO;
	return copy_to_user(tracer, to, &word, sizeof word);
}

static int poke(const struct tracee *tracee, struct uaddr to, uint64_t word)
{
	return trace_write_memory(tracee->task, to, &word, sizeof word) == sizeof word ? 0 : -EIO;
}

static long get_syscall_info(struct task *tracer, const struct tracee *tracee, size_t room, struct uaddr to)
{
	struct registers registers = {0};
	uint64_t number = (uint64_t)cpu_import_registers(&registers, &tracee->registers);
	struct ptrace_syscall_info info;
	memset(&info, 0, sizeof info);
	// Only a tracer that can tell syscall stops apart is told of them.
	bool hidden = tracee->syscall_stage != PTRACE_SYSCALL_INFO_SECCOMP &&
		      !(tracee->options & PTRACE_O_TRACESYSGOOD);
	info.op = hidden ? PTRACE_SYSCALL_INFO_NONE : (uint8_t)tracee->syscall_stage;
	info.arch = MACHINE_AUDIT;
	info.instruction_pointer = cpu_instruction_pointer(&registers);
	info.stack_pointer = cpu_stack_pointer(&registers);

	size_t size = offsetof(struct ptrace_syscall_info, entry);
	if (info.op == PTRACE_SYSCALL_INFO_EXIT) {
		info.exit.rval = cpu_syscall_result(&registers);
		info.exit.is_error = info.exit.rval < 0 && info.exit.rval >= -SYSCALL_MAX_ERRNO;
		size += sizeof info.exit.rval + sizeof info.exit.is_error;
	} else if (info.op != PTRACE_SYSCALL_INFO_NONE) {
		info.seccomp.nr = number;
		cpu_syscall_arguments(&registers, (uint64_t *)info.seccomp.args);
		info.seccomp.ret_data = (uint32_t)tracee->message;
		size += sizeof info.entry +
			(info.op == PTRACE_SYSCALL_INFO_SECCOMP ? sizeof info.seccomp.ret_data : 0);
	}
	return copy_to_user(tracer, to, &info, min_size(size, room)) ? -EFAULT : (long)size;
}

static int set_info(struct task *tracer, struct tracee *tracee, struct uaddr from)
{
	siginfo_t info;
	if (copy_from_user(tracer, &info, from, sizeof info))
		return -EFAULT;
	if (!tracee->has_info)
		return -EINVAL;
	tracee->info = info;
	return 0;
}

static int set_mask(struct task *tracer, struct task *task, size_t size, struct uaddr from)
{
	signal_set mask;
	int error = signal_set_from_user(tracer, &mask, from, size);
	if (error)
		return error;
	task->signals.restore_mask = false;
	signal_set_mask(task, mask);
	return 0;
}

static int resume(struct tracee *tracee, long request, uint64_t signal)
{
	if (signal > SIGNAL_LAST)
		return -EIO;
	enum resume_mode mode = RESUME_FREELY;
	if (request == PTRACE_SYSCALL)
		mode = RESUME_TO_SYSCALL;
	else if (request == PTRACE_SINGLESTEP)
		mode = RESUME_ONE_STEP;

	struct task *task = tracee->task;
	tracee_resume(tracee, mode, (int)signal);
	if (signal == SIGKILL)
		process_kill(task->process, SIGKILL);
	if (request == PTRACE_DETACH)
		trace_detach(task);
	return 0;
}

// The tracee stays stopped, until its process is continued or the tracer interrupts it.
static int listen_to(struct tracee *tracee)
{
	if (!tracee->seized || !tracee->has_info || tracee->info.si_code >> 8 != PTRACE_EVENT_STOP)
		return -EIO;
	tracee->listening = true;
	tracee->unreported = 0;
	if (tracee->interrupt_wanted)
		tracee_interrupt(tracee);
	return 0;
}

static long ask_stopped(struct task *tracer, struct tracee *tracee, long request, struct uaddr address,
			struct uaddr data)
{
	const struct task_signals *signals = &tracee->task->signals;
	switch (request) {
	case PTRACE_PEEKTEXT:
	case PTRACE_PEEKDATA:
		return peek(tracer, tracee, address, data);
	case PTRACE_POKETEXT:
	case PTRACE_POKEDATA:
		return poke(tracee, address, data.value);
	case PTRACE_SETOPTIONS:
		if (data.value & ~(uint64_t)KNOWN_OPTIONS)
			return -EINVAL;
		tracee->options = (unsigned)data.value;
		return 0;
	case PTRACE_GETEVENTMSG:
		return copy_to_user(tracer, data, &tracee->message, sizeof tracee->message);
	case PTRACE_GETSIGINFO:
		return tracee->has_info ? copy_to_user(tracer, data, &tracee->info, sizeof tracee->info)
					: -EINVAL;
	case PTRACE_SETSIGINFO:
		return set_info(tracer, tracee, data);
	case PTRACE_GETSIGMASK:
		if (address.value != sizeof(signal_set))
			return -EINVAL;
		return copy_to_user(tracer, data,
				    signals->restore_mask ? &signals->saved_mask : &signals->blocked,
				    sizeof(signal_set));
	case PTRACE_SETSIGMASK:
		return set_mask(tracer, tracee->task, address.value, data);
	case PTRACE_GET_SYSCALL_INFO:
		return get_syscall_info(tracer, tracee, address.value, data);
	case PTRACE_CONT:
	case PTRACE_SYSCALL:
	case PTRACE_SINGLESTEP:
	case PTRACE_DETACH:
		return resume(tracee, request, data.value);
	case PTRACE_LISTEN:
		return listen_to(tracee);
	default:
		return trace_registers_request(tracer, tracee, request, address, data);
	}
}

long trace_request(struct task *tracer, long request, pid_t tid, struct uaddr address, struct uaddr data)
{
	if (request == PTRACE_TRACEME)
		return trace_me(tracer);
	struct task *task = task_find(tid);
	if (!task)
		return -ESRCH;
	if (request == PTRACE_ATTACH)
		return attach(tracer, task, 0, false);
	if (request == PTRACE_SEIZE)
		return uaddr_is_null(address) ? attach(tracer, task, data.value, true) : -EIO;

	struct tracee *tracee = task->tracee;
	if (!tracee || tracee->tracer != tracer)
		return -ESRCH;
	if (request == PTRACE_KILL) {
		process_kill(task->process, SIGKILL);
		return 0;
	}
	if (request == PTRACE_INTERRUPT) {
		if (tracee->seized)
			tracee_interrupt(tracee);
		return tracee->seized ? 0 : -EIO;
	}
	return tracee->stopped && !tracee->listening ? ask_stopped(tracer, tracee, request, address, data)
						     : -ESRCH;
}
