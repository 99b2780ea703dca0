#include "sentry/task/trace.h"

#include <errno.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "sentry/task/clone.h"
#include "sentry/task/cpu.h"
#include "sentry/task/exit.h"
#include "sentry/task/job_control.h"
#include "sentry/task/session.h"
#include "sentry/task/signal_routing.h"
#include "sentry/task/tracee.h"
#include "sentry/task/usage.h"

#define SYSCALL_STOP_MARK 0x80

// ---- Attaching and detaching

int tracee_attach(struct task *task, struct task *tracer, unsigned options, bool seized)
{
	struct tracee *tracee = mem_alloc(sizeof *tracee);
	if (!tracee)
		return -ENOMEM;
	*tracee = (struct tracee){
		.task = task_get(task), .tracer = tracer, .options = options, .seized = seized};
	list_append(&tracer->process->tracees, &tracee->link);
	task->tracee = tracee;
	// One that is stopped already turns that into a stop for its tracer.
	if (task->joined_stop)
		task_wake(task);
	return 0;
}

void tracee_interrupt(struct tracee *tracee)
{
	tracee->interrupt_wanted = true;
	if (tracee->listening)
		tracee_resume(tracee, tracee->mode, 0);
	signal_alert(tracee->task);
}

void tracee_request_first_stop(struct task *task)
{
	siginfo_t stop = signal_from_kernel(SIGSTOP);
	if (task->tracee->seized)
		tracee_interrupt(task->tracee);
	else
		signal_send_task(task, &stop);
}

void tracee_resume(struct tracee *tracee, enum resume_mode mode, int signal)
{
	tracee->mode = mode;
	tracee->resume_signal = signal;
	tracee->stopped = tracee->listening = false;
	tracee->unreported = 0;
	task_wake(tracee->task);
}

static void free_tracee(struct tracee *tracee)
{
	task_put(tracee->task);
	mem_free(tracee->fpu);
	mem_free(tracee);
}

void trace_detach(struct task *task)
{
	struct tracee *tracee = TAKE(task->tracee);
	if (!tracee)
		return;
	list_remove(&tracee->link);
	wait_queue_wake(&tracee->tracer->process->child_events, WAIT_ANY);
	tracee->tracer = NULL;
	if (task->process->stop_signal && !task->exiting)
		signal_alert(task);
	// A task in a stop still needs the record, and frees it.
	if (tracee->in_use)
		tracee_resume(tracee, RESUME_FREELY, tracee->resume_signal);
	else
		free_tracee(tracee);
}

void trace_release_tracees(struct task *tracer)
{
	list_for_each_safe(tracee, &tracer->process->tracees, struct tracee, link) {
		if (tracee->tracer != tracer)
			continue;
		if (tracee->options & PTRACE_O_EXITKILL && !tracee->exited)
			process_kill(tracee->task->process, SIGKILL);
		trace_detach(tracee->task);
	}
}

struct task *trace_tracer(const struct task *task)
{
	return task->tracee ? task->tracee->tracer : NULL;
}

// ---- Stopping

static siginfo_t report_info(const struct tracee *tracee)
{
	siginfo_t info = child_signal_info(tracee->task, SIGCHLD, tracee->unreported);
	if (!tracee->exited)
		info.si_code = CLD_TRAPPED;
	return info;
}

static void report_to_tracer(struct tracee *tracee, int status)
{
	struct process *process = tracee->tracer->process;
	tracee->unreported = status;
	siginfo_t info = report_info(tracee);
	if (tracee->exited || child_stops_are_signalled(process))
		signal_send_process(process, &info);
	wait_queue_wake(&process->child_events, WAIT_ANY);
}

// Without memory for the FPU state, the tracer is refused that part.
static void save_state(struct tracee *tracee)
{
	struct task *task = tracee->task;
	struct registers *registers = context_registers(task->context);
	if (tracee->mode == RESUME_ONE_STEP)
		cpu_set_single_step(registers, false);
	tracee->registers = cpu_export_registers(registers, task->syscall_number);
	tracee->fpu_size = context_fpu_size(task->context);
	tracee->fpu_changed = false;
	tracee->fpu = mem_alloc(tracee->fpu_size);
	if (tracee->fpu)
		context_get_fpu(task->context, tracee->fpu);
}

static void restore_state(struct tracee *tracee)
{
	struct task *task = tracee->task;
	if (tracee->fpu_changed && context_set_fpu(task->context, tracee->fpu) < 0)
		context_reset_fpu(task->context);
	struct registers *registers = context_registers(task->context);
	task->syscall_number = cpu_import_registers(registers, &tracee->registers);
	if (tracee->mode == RESUME_ONE_STEP)
		cpu_set_single_step(registers, true);
}

struct trace_stop {
	int code; // the signal, with any event in the next byte
	uint64_t message;
	int syscall_stage;
	bool delivers;   // whether the signal is on its way to the task
	siginfo_t *info; // NULL for none; the tracer may change it
};

static void wait_for_tracer(struct tracee *tracee, const struct trace_stop *stop)
{
	struct task *task = tracee->task;
	bool is_exit = stop->code >> 8 == PTRACE_EVENT_EXIT;
	tracee->stopped = true;
	tracee->message = stop->message;
	tracee->syscall_stage = stop->syscall_stage;
	tracee->interrupt_wanted = false;
	task->state = TASK_TRACED;
	report_to_tracer(tracee, W_STOPCODE(stop->code));
	while (tracee->borrowers || (tracee->stopped && (is_exit || !task_is_killed(task))))
		fiber_sleep(NEVER);
	task->state = TASK_RUNNING;
	tracee->stopped = tracee->listening = false;
	tracee->unreported = 0;
}

// Gives the signal that the task was resumed with. It may be traced no more by then.
static int stop_for_tracer(struct task *task, struct trace_stop stop)
{
	struct tracee *tracee = task->tracee;
	tracee->in_use = true;
	tracee->has_info = stop.info;
	if (stop.info)
		tracee->info = *stop.info;
	// If the tracer goes away, a signal is delivered as it was.
	tracee->resume_signal = stop.delivers ? stop.code : 0;
	save_state(tracee);
	if (tracee->tracer)
		wait_for_tracer(tracee, &stop);
	restore_state(tracee);
	if (task->context)
		context_forget_peeked(task->context);

	int signal = tracee->resume_signal;
	if (stop.info)
		*stop.info = tracee->info;
	tracee->in_use = false;
	mem_free(TAKE(tracee->fpu));
	if (!tracee->tracer)
		free_tracee(tracee);
	return signal;
}

static int stop_with_trap(struct task *task, struct trace_stop stop)
{
	siginfo_t info = signal_from_task(task, stop.code & ~SYSCALL_STOP_MARK & 0xff, stop.code);
	stop.info = &info;
	return stop_for_tracer(task, stop);
}

static bool wants_event(const struct task *task, int event)
{
	return task->tracee && task->tracee->options & 1U << event;
}

static void stop_for_event(struct task *task, int event, uint64_t message)
{
	if (wants_event(task, event))
		stop_with_trap(task, (struct trace_stop){.code = SIGTRAP | event << 8, .message = message});
}

static void stop_at_syscall(struct task *task, int stage)
{
	int code = SIGTRAP | (task->tracee->options & PTRACE_O_TRACESYSGOOD ? SYSCALL_STOP_MARK : 0);
	// The messages for an entry and an exit have the stages' numbers.
	int signal = stop_with_trap(
		task, (struct trace_stop){.code = code, .message = stage, .syscall_stage = stage});
	siginfo_t info = signal_from_kernel(signal);
	if (signal)
		signal_send_task(task, &info);
}

void trace_syscall_entry(struct task *task, uint64_t args[6])
{
	if (task->tracee->mode != RESUME_TO_SYSCALL)
		return;
	context_set_result(task->context, -ENOSYS);
	stop_at_syscall(task, PTRACE_SYSCALL_INFO_ENTRY);
	cpu_syscall_arguments(context_registers(task->context), args);
}

bool trace_filtered_syscall(struct task *task, uint16_t data, uint64_t args[6])
{
	if (!wants_event(task, PTRACE_EVENT_SECCOMP))
		return false;
	context_set_result(task->context, -ENOSYS);
	stop_with_trap(task, (struct trace_stop){.code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8,
						 .message = data,
						 .syscall_stage = PTRACE_SYSCALL_INFO_SECCOMP});
	cpu_syscall_arguments(context_registers(task->context), args);
	return true;
}

void trace_syscall_exit(struct task *task)
{
	pid_t id_before_exec = task->tracee->id_before_exec;
	task->tracee->id_before_exec = 0;
	if (id_before_exec && wants_event(task, PTRACE_EVENT_EXEC))
		stop_for_event(task, PTRACE_EVENT_EXEC, id_before_exec);
	else if (id_before_exec && !task->tracee->seized)
		signal_raise(task, SIGTRAP);
	if (!task->tracee || task_is_killed(task))
		return;

	if (task->tracee->mode == RESUME_TO_SYSCALL) {
		stop_at_syscall(task, PTRACE_SYSCALL_INFO_EXIT);
	} else if (task->tracee->mode == RESUME_ONE_STEP) {
		// The processor does not count a trapped call as a step.
		siginfo_t step = signal_from_kernel(SIGTRAP);
		step.si_code = TRAP_BRKPT;
		signal_force(task, &step);
	}
}

bool trace_signal(struct task *task, siginfo_t *info)
{
	SCOPED_TASK struct task *tracer = task_get(task->tracee->tracer);
	int signal = stop_for_tracer(
		task, (struct trace_stop){.code = info->si_signo, .info = info, .delivers = true});
	if (!signal || task_is_killed(task))
		return false;
	if (signal != info->si_signo)
		*info = signal_from_task(tracer, signal, SI_USER);
	if (!(task->signals.blocked & SIGNAL_BIT(signal)))
		return true;
	signal_send_task(task, info);
	return false;
}

bool trace_wants_stop(const struct task *task)
{
	return task->tracee && task->tracee->interrupt_wanted;
}

void trace_pause(struct task *task)
{
	int signal = task->process->stop_signal ? task->process->stop_signal : SIGTRAP;
	if (task->tracee->seized)
		stop_with_trap(task, (struct trace_stop){.code = signal | PTRACE_EVENT_STOP << 8});
	else
		stop_for_tracer(task, (struct trace_stop){.code = signal});
}

void trace_continued(struct task *task)
{
	if (task->tracee && task->tracee->seized)
		tracee_interrupt(task->tracee);
}

// ---- Births and deaths

static int clone_event(const struct clone_request *request)
{
	if (request->flags & CLONE_VFORK)
		return PTRACE_EVENT_VFORK;
	return request->exit_signal == SIGCHLD ? PTRACE_EVENT_FORK : PTRACE_EVENT_CLONE;
}

void trace_clone(struct task *parent, struct task *child, const struct clone_request *request)
{
	const struct tracee *own = parent->tracee;
	int event = clone_event(request);
	bool reported = wants_event(parent, event) && !(request->flags & CLONE_UNTRACED);
	if (!reported && !(request->flags & CLONE_PTRACE))
		return;
	// A child must not escape a tracer that asked for it.
	if (tracee_attach(child, own->tracer, own->options, own->seized) < 0) {
		process_kill(child->process, SIGKILL);
		return;
	}
	tracee_request_first_stop(child);
	if (reported)
		stop_for_event(parent, event, child->tid);
}

void trace_vfork_done(struct task *parent, pid_t child)
{
	stop_for_event(parent, PTRACE_EVENT_VFORK_DONE, child);
}

void trace_exec(struct task *task)
{
	task->tracee->id_before_exec = task->tid;
}

void trace_exiting(struct task *task)
{
	int status = task_exit_status(task);
	if (task->context && status != SIGKILL)
		stop_for_event(task, PTRACE_EVENT_EXIT, status);
}

void trace_killed(struct task *task)
{
	if (task->tracee && task->tracee->stopped)
		tracee_resume(task->tracee, RESUME_FREELY, 0);
}

void trace_exited(struct task *task, int status)
{
	if (!task->tracee)
		return;
	// A parent hears of its child's end as any parent does.
	if (task == task->process->leader && task->tracee->tracer->process == task->process->parent) {
		trace_detach(task);
		return;
	}
	task->tracee->exited = true;
	report_to_tracer(task->tracee, status);
}

// ---- Waiting

static bool is_wanted(const struct task *task, const struct wait_request *request,
		      const struct tracee *tracee)
{
	const struct process_group *group = tracee->task->process->group;
	if (request->options & __WNOTHREAD && tracee->tracer != task)
		return false;
	if (request->scope == WAIT_FOR_GROUP)
		return group && group->id == request->id;
	return request->scope == WAIT_FOR_ANY || tracee->task->tid == request->id;
}

static pid_t collect(struct tracee *tracee, unsigned options, struct wait_report *report)
{
	pid_t tid = tracee->task->tid;
	report->status = tracee->unreported;
	report->info = report_info(tracee);
	report->used = process_usage_recorded(tracee->task->process);
	if (options & WNOWAIT)
		return tid;
	tracee->unreported = 0;
	// To the back, so that a busy tracee does not hide the others.
	struct list *tracees = tracee->link.list;
	list_remove(&tracee->link);
	list_append(tracees, &tracee->link);
	if (tracee->exited)
		trace_detach(tracee->task);
	return tid;
}

long trace_collect(struct task *task, const struct wait_request *request, struct wait_report *report)
{
	long result = -ECHILD;
	list_for_each(tracee, &task->process->tracees, struct tracee, link) {
		if (!is_wanted(task, request, tracee))
			continue;
		if (tracee->exited ? request->options & WEXITED : tracee->unreported != 0)
			return collect(tracee, request->options, report);
		if (!tracee->exited)
			result = -EAGAIN;
	}
	return result;
}
