// One task of the workload tracing another, and the seccomp filters that a workload puts on itself.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "tests/guest/scenario.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define EVENT_STOP(event) (SIGTRAP | (event) << 8)

static volatile long shared_word = 1;
static void (*traced_body)(void);

// The signal, with any event in the next byte.
static int next_stop(pid_t tracee)
{
	int status;
	CHECK(waitpid(tracee, &status, __WALL) == tracee && WIFSTOPPED(status));
	return status >> 8;
}

static int resume(pid_t tracee, enum __ptrace_request how)
{
	CHECK(ptrace(how, tracee, 0, 0) == 0);
	return next_stop(tracee);
}

static int finish(pid_t tracee)
{
	CHECK(ptrace(PTRACE_CONT, tracee, 0, 0) == 0);
	return outcome_of(tracee);
}

static void stop_then_run(void)
{
	pid_t self = getpid();
	CHECK(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && kill(self, SIGSTOP) == 0);
	traced_body();
}

static pid_t start_traced(void (*body)(void), long options)
{
	traced_body = body;
	pid_t tracee = child_running(stop_then_run);
	CHECK(next_stop(tracee) == SIGSTOP && ptrace(PTRACE_SETOPTIONS, tracee, 0, options) == 0);
	return tracee;
}

static struct user_regs_struct registers_of(pid_t tracee)
{
	struct user_regs_struct registers;
	CHECK(ptrace(PTRACE_GETREGS, tracee, 0, &registers) == 0);
	return registers;
}

static void exit_with_shared_word(void)
{
	CHECK(raise(SIGTERM) == 0);
	_exit((int)shared_word);
}

static void tracer_changes_memory_and_drops_a_signal(void)
{
	pid_t tracee = start_traced(exit_with_shared_word, 0);
	CHECK(ptrace(PTRACE_PEEKDATA, tracee, &shared_word, 0) == 1);
	CHECK(ptrace(PTRACE_POKEDATA, tracee, &shared_word, 7) == 0);
	CHECK_FAILS(ptrace(PTRACE_PEEKDATA, tracee, 0, 0), EIO);
	CHECK(resume(tracee, PTRACE_CONT) == SIGTERM && finish(tracee) == 7);
}

static void exit_with_parent_id(void)
{
	_exit((int)syscall(SYS_getppid));
}

static void tracer_sees_a_call_and_changes_its_result(void)
{
	pid_t tracee = start_traced(exit_with_parent_id, PTRACE_O_TRACESYSGOOD);
	CHECK(resume(tracee, PTRACE_SYSCALL) == SYSCALL_STOP);
	CHECK(registers_of(tracee).orig_rax == SYS_getppid && (long)registers_of(tracee).rax == -ENOSYS);
	CHECK(resume(tracee, PTRACE_SYSCALL) == SYSCALL_STOP && (pid_t)registers_of(tracee).rax == getpid());
	CHECK(ptrace(PTRACE_POKEUSER, tracee, offsetof(struct user_regs_struct, rax), 7) == 0);
	CHECK(finish(tracee) == 7);
}

static void look_for_the_shell(void)
{
	CHECK_FAILS(syscall(SYS_access, "/bin/sh", X_OK), ENOENT);
}

static void a_changed_call_tells_nothing_of_the_original(void)
{
	pid_t tracee = start_traced(look_for_the_shell, PTRACE_O_TRACESYSGOOD);
	CHECK(resume(tracee, PTRACE_SYSCALL) == SYSCALL_STOP && registers_of(tracee).orig_rax == SYS_access);
	CHECK(ptrace(PTRACE_POKEUSER, tracee, offsetof(struct user_regs_struct, rdi), "/bin/absent") == 0);
	CHECK(ptrace(PTRACE_DETACH, tracee, 0, 0) == 0 && outcome_of(tracee) == 0);
	CHECK(syscall(SYS_access, "/bin/sh", X_OK) == 0);
}

static void breakpoint_goes_into_read_only_code(void)
{
	pid_t tracee = start_traced(exit_with_parent_id, 0);
	long code = ptrace(PTRACE_PEEKTEXT, tracee, exit_with_parent_id, 0);
	CHECK(ptrace(PTRACE_POKETEXT, tracee, exit_with_parent_id, (code & ~0xffL) | 0xcc) == 0);
	CHECK(resume(tracee, PTRACE_CONT) == SIGTRAP);
	CHECK(registers_of(tracee).rip == (uintptr_t)exit_with_parent_id + 1);
	CHECK(*(const long *)exit_with_parent_id == code);
	CHECK(kill(tracee, SIGKILL) == 0 && outcome_of(tracee) == -SIGKILL);
}

static void single_step_moves_on(void)
{
	pid_t tracee = start_traced(exit_with_parent_id, 0);
	for (int i = 0; i < 3; i++) {
		uint64_t before = registers_of(tracee).rip;
		CHECK(resume(tracee, PTRACE_SINGLESTEP) == SIGTRAP && registers_of(tracee).rip != before);
	}
	CHECK(finish(tracee) == (getpid() & 0xff));
}

static void fork_and_execute(void)
{
	if (fork() == 0)
		_exit(7);
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	execl("/bin/true", "true", NULL);
}

static void fork_exec_and_exit_are_reported(void)
{
	pid_t tracee =
		start_traced(fork_and_execute, PTRACE_O_TRACEFORK | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT);
	unsigned long grandchild;
	CHECK(resume(tracee, PTRACE_CONT) == EVENT_STOP(PTRACE_EVENT_FORK));
	CHECK(ptrace(PTRACE_GETEVENTMSG, tracee, 0, &grandchild) == 0 &&
	      next_stop((pid_t)grandchild) == SIGSTOP);
	CHECK(resume(tracee, PTRACE_CONT) == EVENT_STOP(PTRACE_EVENT_EXEC));
	CHECK(resume((pid_t)grandchild, PTRACE_CONT) == EVENT_STOP(PTRACE_EVENT_EXIT));
	CHECK(finish((pid_t)grandchild) == 7);
	CHECK(resume(tracee, PTRACE_CONT) == EVENT_STOP(PTRACE_EVENT_EXIT) && finish(tracee) == 0);
}

static void seized_sleeper_is_interrupted_and_let_go(void)
{
	pid_t child = child_running(sleep_for_ever);
	await_sleep(child);
	CHECK_FAILS(ptrace(PTRACE_CONT, child, 0, 0), ESRCH);
	CHECK(ptrace(PTRACE_SEIZE, child, 0, 0) == 0);
	CHECK_FAILS(ptrace(PTRACE_ATTACH, child, 0, 0), EPERM);
	CHECK(resume(child, PTRACE_INTERRUPT) == EVENT_STOP(PTRACE_EVENT_STOP));
	CHECK(registers_of(child).orig_rax == SYS_pause && ptrace(PTRACE_DETACH, child, 0, 0) == 0);
	CHECK(kill(child, SIGTERM) == 0 && outcome_of(child) == -SIGTERM);
}

static void stopped_tracee_can_be_killed(void)
{
	pid_t tracee = start_traced(sleep_for_ever, 0);
	CHECK(kill(tracee, SIGKILL) == 0 && outcome_of(tracee) == -SIGKILL);
}

static long install(struct sock_filter *program, unsigned short length)
{
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){length, program});
}

static void filter_getsid(uint32_t action)
{
	struct sock_filter program[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getsid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	CHECK(install(program, 4) == 0);
}

static void note_violation(int signal, siginfo_t *info, void *context)
{
	shared_word = info->si_syscall;
}

static void die_of_a_filter(void)
{
	filter_getsid(SECCOMP_RET_KILL_PROCESS);
	getsid(0);
}

static void harshest_filter_decides(void)
{
	filter_getsid(SECCOMP_RET_ERRNO | EDOM);
	filter_getsid(SECCOMP_RET_ALLOW);
	CHECK_FAILS(getsid(0), EDOM);
	CHECK(getpgid(0) > 0 && prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER);

	CHECK(sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = note_violation, .sa_flags = SA_SIGINFO},
			NULL) == 0);
	filter_getsid(SECCOMP_RET_TRAP);
	getsid(0);
	CHECK(shared_word == SYS_getsid && outcome_of(child_running(die_of_a_filter)) == -SIGSYS);
}

static void unsafe_programs_are_refused(void)
{
	const struct sock_filter unsafe[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, sizeof(struct seccomp_data)),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 2),
		BPF_STMT(BPF_LD | BPF_W | BPF_IND, 0),
		BPF_STMT(BPF_ST, BPF_MEMWORDS),
		BPF_STMT(BPF_JMP | BPF_JA, 1),
		BPF_STMT(BPF_JMP | BPF_JA, UINT32_MAX),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
		BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, 0),
		BPF_STMT(BPF_ALU | BPF_LSH | BPF_K, 32),
	};
	for (size_t i = 0; i < sizeof unsafe / sizeof *unsafe; i++) {
		struct sock_filter program[] = {unsafe[i], BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
		CHECK_FAILS(install(program, 2), EINVAL);
	}
	struct sock_filter without_end = BPF_STMT(BPF_LD | BPF_IMM, 0);
	CHECK_FAILS(install(&without_end, 1), EINVAL);
}

static char poked_path[8] = "/absent";

static void exit_with_access(void)
{
	_exit(access(poked_path, F_OK) == 0 ? 0 : errno);
}

static void a_call_reads_what_the_tracer_has_written(void)
{
	pid_t tracee = start_traced(exit_with_access, PTRACE_O_TRACESYSGOOD);
	CHECK(resume(tracee, PTRACE_SYSCALL) == SYSCALL_STOP && registers_of(tracee).orig_rax == SYS_access);
	CHECK(ptrace(PTRACE_POKEDATA, tracee, poked_path, (long)'/') == 0 && finish(tracee) == 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(tracer_changes_memory_and_drops_a_signal),
		SCENARIO(tracer_sees_a_call_and_changes_its_result),
		SCENARIO(a_changed_call_tells_nothing_of_the_original),
		SCENARIO(a_call_reads_what_the_tracer_has_written),
		SCENARIO(breakpoint_goes_into_read_only_code),
		SCENARIO(single_step_moves_on),
		SCENARIO(fork_exec_and_exit_are_reported),
		SCENARIO(seized_sleeper_is_interrupted_and_let_go),
		SCENARIO(stopped_tracee_can_be_killed),
		SCENARIO(harshest_filter_decides),
		SCENARIO(unsafe_programs_are_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
