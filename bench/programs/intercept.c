// The bare cost of each way to intercept a syscall and of each way to hand it to another process, with no
// sandbox behind it. The number is 1 to keep both sides on one CPU, or 0 to let the host place them.
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/programs/common.h"

static pid_t tracee;
static int listener;
static atomic_int turn;
static void (*wait_for_turn)(int other);

static void confine(long one_cpu)
{
	cpu_set_t cpus;
	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	MUST(!one_cpu || sched_setaffinity(0, sizeof cpus, &cpus) == 0);
}

static void step_call(void)
{
	syscall(SYS_getppid);
}

static int intercept_getppid(unsigned action, unsigned flags)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &(struct sock_fprog){4, code});
	MUST(result >= 0);
	return (int)result;
}

static double load_none(long unused)
{
	return cost_of(step_call, 0);
}

static void ignore(int number)
{
}

static double load_trap(long unused)
{
	signal(SIGSYS, ignore);
	intercept_getppid(SECCOMP_RET_TRAP, 0);
	return cost_of(step_call, 0);
}

static void step_ptrace(void)
{
	struct user_regs_struct registers;
	MUST(ptrace(PTRACE_SYSEMU, tracee, 0, 0) == 0 && waitpid(tracee, NULL, 0) == tracee);
	MUST(ptrace(PTRACE_GETREGS, tracee, 0, &registers) == 0 &&
	     ptrace(PTRACE_SETREGS, tracee, 0, &registers) == 0);
}

static double load_ptrace(long one_cpu)
{
	confine(one_cpu);
	tracee = fork();
	MUST(tracee >= 0);
	if (tracee == 0) {
		MUST(ptrace(PTRACE_TRACEME) == 0 && raise(SIGSTOP) == 0);
		for (;;)
			step_call();
	}
	MUST(waitpid(tracee, NULL, 0) == tracee &&
	     ptrace(PTRACE_SETOPTIONS, tracee, 0, PTRACE_O_EXITKILL) == 0);
	return cost_of(step_ptrace, 0);
}

static void *answer_notifications(void *unused)
{
	for (;;) {
		struct seccomp_notif request = {0};
		MUST(ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) == 0);
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &(struct seccomp_notif_resp){.id = request.id});
	}
	return NULL;
}

static double load_notification(long one_cpu)
{
	confine(one_cpu);
	listener = intercept_getppid(SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER);
	MUST(pthread_create(&(pthread_t){0}, NULL, answer_notifications, NULL) == 0);
	return cost_of(step_call, 0);
}

static void by_spinning(int other)
{
	__builtin_ia32_pause();
}

static void by_yielding(int other)
{
	sched_yield();
}

static void by_futex(int other)
{
	syscall(SYS_futex, &turn, FUTEX_WAIT, other, NULL);
}

static void take_turn(int mine)
{
	while (turn != mine)
		wait_for_turn(!mine);
	turn = !mine;
	if (wait_for_turn == by_futex)
		syscall(SYS_futex, &turn, FUTEX_WAKE, 1);
}

static void step_mailbox(void)
{
	take_turn(0);
}

static void *answer_mailbox(void *unused)
{
	for (;;)
		take_turn(1);
	return NULL;
}

static double mailbox(long one_cpu, void (*how)(int))
{
	confine(one_cpu);
	wait_for_turn = how;
	MUST(pthread_create(&(pthread_t){0}, NULL, answer_mailbox, NULL) == 0);
	return cost_of(step_mailbox, 0);
}

static double load_spin(long unused)
{
	return mailbox(0, by_spinning);
}

static double load_yield(long one_cpu)
{
	return mailbox(one_cpu, by_yielding);
}

static double load_futex(long one_cpu)
{
	return mailbox(one_cpu, by_futex);
}

int main(int argc, char **argv)
{
	static const struct load loads[] = {
		{"none", load_none},     {"trap", load_trap},
		{"ptrace", load_ptrace}, {"notification", load_notification},
		{"spin", load_spin},     {"yield", load_yield},
		{"futex", load_futex},
	};
	return run_load(loads, sizeof loads / sizeof loads[0], argc, argv);
}
