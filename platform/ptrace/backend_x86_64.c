// The ptrace backend: PTRACE_SYSEMU stops a stub at each syscall, which the host then skips. For an order,
// the stub is pointed at one syscall instruction in its image and let go. The workload has no host call at
// all.
//
// Only the thread that attached may drive a tracee, so every ptrace call is made on the home thread.
#include <elf.h>
#include <errno.h>
#include <linux/audit.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include "base/host.h"
#include "base/pidfd.h"
#include "platform/host/backend.h"
#include "platform/sched/sched.h"

enum {
	SYSCALL_STOP = SIGTRAP | 0x80,

	USER_CS = 0x33,
	USER_SS = 0x2b,
	INITIAL_EFLAGS = 0x202,
	LARGEST_XSAVE = 16384,
	PAGE_FAULT = 14,

	MOST_ASKED_SINGLY = 8,
};

struct tracee {
	struct context context;
	struct list_node of_awaited;
	bool stopped;
	int status; // the signal of the stop, and above it the ptrace event
	bool fpu_changed;
	_Alignas(16) char fpu[MAX_FPU_SIZE]; // to resume with
};

static int children_fd = -1;
static struct host_watch children_watch;
static struct list awaited;
static size_t awaited_count;

// ptrace wants the state at the size of all the processor's features. Used only on the home thread.
static _Alignas(64) char xsave[LARGEST_XSAVE];
static struct iovec xsave_vector = {xsave, sizeof xsave};
static int xsave_kind = NT_X86_XSTATE;

static struct tracee *traced(struct context *context)
{
	return container_of(context, struct tracee, context);
}

// Stops only: the dead are reaped through their pidfds. False if there was none.
static bool take_stop(idtype_t kind, int id)
{
	siginfo_t info = {0};
	if (waitid(kind, (id_t)id, &info, WSTOPPED | WNOHANG) != 0 || !info.si_pid)
		return false;
	struct context *context = stub_by_pid(info.si_pid);
	if (context) {
		traced(context)->stopped = true;
		traced(context)->status = info.si_status;
		context_stir(context);
	}
	return true;
}

static void ask_for_stop(struct context *context)
{
	if (!traced(context)->stopped && !context->dead)
		take_stop(P_PIDFD, context->pidfd);
}

// Asked for any stop, the host looks at every stub, though most of many are held by us and can have none.
static void collect_stops(struct host_watch *watch, uint32_t events)
{
	struct signalfd_siginfo signal;
	if (read(children_fd, &signal, sizeof signal) < 0)
		return;
	if (awaited_count > MOST_ASKED_SINGLY) {
		while (take_stop(P_ALL, 0))
			continue;
		return;
	}
	list_for_each(tracee, &awaited, struct tracee, of_awaited)
		ask_for_stop(&tracee->context);
}

// Ends on the home thread. False if the stub is dead.
static bool await_next_stop(struct context *context)
{
	children_watch.ready = collect_stops;
	if (!children_watch.generation && host_watch_start(&children_watch, children_fd, EPOLLIN))
		return false;
	list_append(&awaited, &traced(context)->of_awaited);
	awaited_count++;
	while (!traced(context)->stopped && !context->dead)
		context_wait(context);
	awaited_count--;
	list_remove(&traced(context)->of_awaited);
	fiber_go_home();
	return !context->dead;
}

// A new stub's first stop may have been announced while nobody awaited it.
static bool await_stop(struct context *context)
{
	ask_for_stop(context);
	return await_next_stop(context);
}

// If ptrace fails the stub has been killed, which its pidfd will tell.
static bool proceed(struct context *context, enum __ptrace_request how)
{
	traced(context)->stopped = false;
	ptrace(how, context->pid, NULL, NULL);
	return await_next_stop(context);
}

// A macro, since the two structs have the same names in different orders.
#define COPY_REGISTERS(from) \
	{ \
		.r8 = (from)->r8, .r9 = (from)->r9, .r10 = (from)->r10, .r11 = (from)->r11, \
		.r12 = (from)->r12, .r13 = (from)->r13, .r14 = (from)->r14, .r15 = (from)->r15, \
		.rdi = (from)->rdi, .rsi = (from)->rsi, .rbp = (from)->rbp, .rbx = (from)->rbx, \
		.rdx = (from)->rdx, .rax = (from)->rax, .rcx = (from)->rcx, .rsp = (from)->rsp, \
		.rip = (from)->rip, .eflags = (from)->eflags, .fs_base = (from)->fs_base, \
		.gs_base = (from)->gs_base, \
	}

static bool set_registers(struct context *context, const struct registers *registers)
{
	struct user_regs_struct host = COPY_REGISTERS(registers);
	host.cs = USER_CS;
	host.ss = USER_SS;
	host.orig_rax = UINT64_MAX; // no syscall for the host to run or restart
	return ptrace(PTRACE_SETREGS, context->pid, NULL, &host) == 0;
}

static void get_registers(struct context *context, struct registers *registers)
{
	struct user_regs_struct host = {0};
	ptrace(PTRACE_GETREGS, context->pid, NULL, &host);
	*registers = (struct registers)COPY_REGISTERS(&host);
}

static siginfo_t stop_signal(struct context *context)
{
	siginfo_t info = {0};
	ptrace(PTRACE_GETSIGINFO, context->pid, NULL, &info);
	return info;
}

// The code alone does not tell: it is positive too in the signals with which the supervisor freezes us.
static bool raised_by_instruction(const siginfo_t *info)
{
	return info->si_code > 0 && (is_fault_signal((uint64_t)info->si_signo) || info->si_signo == SIGSYS);
}

static bool make_call(struct context *context, const struct host_call *call, int64_t *result)
{
	const uint64_t *args = call->args;
	struct registers registers = {
		.rip = stub_area_address() + stub_image_header()->traced_call,
		.eflags = INITIAL_EFLAGS,
		.rax = call->number,
		.rdi = args[0],
		.rsi = args[1],
		.rdx = args[2],
		.r10 = args[3],
		.r8 = args[4],
		.r9 = args[5],
	};
	if (call->number == HOST_CALL_SWAP_WORD) {
		registers.rip = stub_area_address() + stub_image_header()->traced_swap;
		registers.rax = args[1];
	}
	if (!await_stop(context) || !set_registers(context, &registers))
		return false;
	// A clone reports an event on the way, and a late interrupt or a freeze may stop the stub too.
	siginfo_t info;
	do {
		if (!proceed(context, PTRACE_CONT))
			return false;
		info = stop_signal(context);
	} while (traced(context)->status >> 8 || !raised_by_instruction(&info));
	get_registers(context, &registers);
	*result = info.si_signo == SIGTRAP ? (int64_t)registers.rax : -EFAULT;
	return true;
}

static size_t make_calls(struct context *context, const struct host_call *calls, size_t count,
			 int64_t *results)
{
	size_t made = 0;
	while (made < count && make_call(context, &calls[made], &results[made]))
		if (results[made++] < 0)
			break;
	return made;
}

static uint64_t scratch(struct context *context)
{
	return stub_area_address() + STUB_SCRATCH_OFFSET;
}

static int clone_stub(struct context *parent, struct context *child)
{
	struct host_call call = stub_clone_call(child->space == parent->space, 0, scratch(parent));
	int64_t pid;
	int pidfd;
	if (!make_call(parent, &call, &pid) || pid < 0 ||
	    space_read(parent->space, scratch(parent), &pidfd, sizeof pidfd) != sizeof pidfd) {
		stubs_check_for_strays();
		return -EAGAIN;
	}
	int error = stub_adopt(child, (pid_t)pid, pidfd);
	// Its first stop may have been reported before it was ours.
	if (!error)
		traced(child)->stopped = ptrace(PTRACE_GETSIGINFO, child->pid, NULL, &(siginfo_t){0}) == 0;
	return error;
}

static void get_fpu(struct context *context, void *state)
{
	if (traced(context)->fpu_changed) {
		memcpy(state, traced(context)->fpu, fpu_size());
	} else if (await_stop(context) &&
		   ptrace(PTRACE_GETREGSET, context->pid, xsave_kind, &xsave_vector) == 0) {
		fpu_frame(memcpy(state, xsave, fpu_size()));
	} else {
		fpu_initial(state);
	}
}

static void set_fpu(struct context *context, const void *state)
{
	memcpy(traced(context)->fpu, state, fpu_size());
	traced(context)->fpu_changed = true;
}

static void store_fpu(struct tracee *tracee)
{
	if (!tracee->fpu_changed)
		return;
	memcpy(xsave, tracee->fpu, fpu_size());
	ptrace(PTRACE_SETREGSET, tracee->context.pid, xsave_kind, &xsave_vector);
	tracee->fpu_changed = false;
}

static void read_syscall(struct context *context, uint32_t architecture, int number, struct stop *stop)
{
	struct registers *registers = &context->registers;
	bool foreign = architecture != AUDIT_ARCH_X86_64 || number & X32_SYSCALL_BIT;
	stop->kind = foreign ? STOP_FOREIGN_SYSCALL : STOP_SYSCALL;
	stop->syscall.number = registers->rax = (uint64_t)(int64_t)number;
	const uint64_t args[] = {registers->rdi, registers->rsi, registers->rdx,
				 registers->r10, registers->r8,  registers->r9};
	memcpy(stop->syscall.args, args, sizeof args);
}

static void read_stop(struct context *context, struct stop *stop)
{
	get_registers(context, &context->registers);
	if (traced(context)->status == SYSCALL_STOP) {
		struct __ptrace_syscall_info call = {0};
		ptrace(PTRACE_GET_SYSCALL_INFO, context->pid, sizeof call, &call);
		read_syscall(context, call.arch, (int)call.entry.nr, stop);
		return;
	}
	siginfo_t info = stop_signal(context);
	if (!raised_by_instruction(&info))
		return;
	if (info.si_signo == SIGSYS && info.si_code == SIGNAL_FROM_SECCOMP) { // the vsyscall page
		read_syscall(context, info.si_arch, info.si_syscall, stop);
		return;
	}
	// ptrace does not tell the trap's number or error code.
	bool page_fault = (info.si_signo == SIGSEGV || info.si_signo == SIGBUS) && info.si_code != SI_KERNEL;
	stop->kind = STOP_FAULT;
	stop->fault.signal = info.si_signo;
	stop->fault.code = info.si_code;
	stop->fault.address = (uint64_t)info.si_addr;
	stop->fault.trap_number = page_fault ? PAGE_FAULT : 0;
	stop->fault.error_code = 0;
}

static void run(struct context *context, struct stop *stop)
{
	if (!await_stop(context) || context->interrupted)
		return;
	if (!set_registers(context, &context->registers)) {
		stub_kill(context);
		return;
	}
	store_fpu(traced(context));
	context->has_result = false;
	context->running = true;
	bool alive = proceed(context, PTRACE_SYSEMU);
	context->running = false;
	if (alive)
		read_stop(context, stop);
}

// They are read at every stop.
static void load_registers(struct context *context)
{
}

// Runs in the template, and returns only on failure.
static int set_up_template(void)
{
	if (ptrace(PTRACE_TRACEME, 0, NULL, NULL))
		return host_error();
	int error = stub_filter_install(false);
	if (!error)
		__builtin_trap();
	return error;
}

static int start(struct context *template)
{
	sigset_t child;
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);
	children_fd = (int)host_result(signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK));
	int error = children_fd < 0 ? children_fd : template_fork(template, -1, set_up_template);
	if (!error)
		error = (int)host_result(
			waitid(P_PIDFD, (id_t) template->pidfd, &(siginfo_t){0}, WEXITED | WNOWAIT));
	if (!error)
		error = template_failure(template);
	if (error)
		return error;
	long options = PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACECLONE;
	if (ptrace(PTRACE_SETOPTIONS, template->pid, NULL, options))
		return host_error();
	// This also trims the vector to the size that the host wants.
	if (ptrace(PTRACE_GETREGSET, template->pid, xsave_kind, &xsave_vector)) {
		xsave_kind = NT_PRFPREG;
		xsave_vector.iov_len = sizeof(struct user_fpregs_struct);
	}
	traced(template)->stopped = true;
	return 0;
}

const struct backend ptrace_backend = {
	.shares_scratch = true,
	.context_size = sizeof(struct tracee),
	.space_size = sizeof(struct space),
	.start = start,
	.clone = clone_stub,
	.run = run,
	.load_registers = load_registers,
	.get_fpu = get_fpu,
	.set_fpu = set_fpu,
	.call = make_calls,
	.scratch = scratch,
};
