// Sending, masking, handling and waiting for signals.
#include <fenv.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "tests/guest/scenario.h"

#define AUTODISARM ((int)(1U << 31))

static volatile int handled;
static volatile pid_t handling_thread;
static siginfo_t last_info;
static sigset_t mask_in_handler;
static stack_t stack_in_handler;
static char alternate_stack[64 * 1024];
static int channel[2];

static void note(int signal, siginfo_t *info, void *context)
{
	last_info = *info;
	handling_thread = gettid();
	sigprocmask(SIG_BLOCK, NULL, &mask_in_handler);
	sigaltstack(NULL, &stack_in_handler);
	handled++;
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
	struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
	CHECK(sigaction(signal, &action, NULL) == 0);
}

static sigset_t change_mask(int how, int signal)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, signal);
	CHECK(sigprocmask(how, &set, NULL) == 0);
	return set;
}

static bool is_blocked(int signal)
{
	sigset_t set;
	return sigprocmask(SIG_BLOCK, NULL, &set) == 0 && sigismember(&set, signal);
}

static void handler_learns_the_sender_and_runs_masked(void)
{
	handle(SIGUSR1, note, 0);
	CHECK(kill(getpid(), SIGUSR1) == 0 && handled == 1);
	CHECK(last_info.si_code == SI_USER && last_info.si_pid == getpid() && last_info.si_uid == getuid());
	CHECK(sigismember(&mask_in_handler, SIGUSR1) && !is_blocked(SIGUSR1));

	handle(SIGUSR1, note, SA_NODEFER | (int)SA_RESETHAND);
	CHECK(raise(SIGUSR1) == 0 && last_info.si_code == SI_TKILL);
	CHECK(!sigismember(&mask_in_handler, SIGUSR1) && signal(SIGUSR1, SIG_DFL) == SIG_DFL);
}

static void standard_signals_merge_and_realtime_ones_queue(void)
{
	handle(SIGUSR1, note, 0);
	change_mask(SIG_BLOCK, SIGUSR1);
	sigset_t realtime = change_mask(SIG_BLOCK, SIGRTMIN);
	for (int i = 0; i < 3; i++)
		CHECK(kill(getpid(), SIGUSR1) == 0 && sigqueue(getpid(), SIGRTMIN, (union sigval){i}) == 0);
	change_mask(SIG_UNBLOCK, SIGUSR1);
	CHECK(handled == 1);
	siginfo_t info;
	for (int i = 0; i < 3; i++)
		CHECK(sigwaitinfo(&realtime, &info) == SIGRTMIN && info.si_int == i);
	CHECK_FAILS(sigtimedwait(&realtime, &info, &(struct timespec){0, 1000}), EAGAIN);
}

static void full_queue_refuses_realtime_signals(void)
{
	change_mask(SIG_BLOCK, SIGRTMIN);
	CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0}) == 0);
	CHECK_FAILS(sigqueue(getpid(), SIGRTMIN, (union sigval){0}), EAGAIN);
	CHECK(kill(getpid(), SIGRTMIN) == 0);
}

static void ignoring_discards_what_is_pending(void)
{
	sigset_t pending;
	change_mask(SIG_BLOCK, SIGUSR1);
	CHECK(raise(SIGUSR1) == 0 && sigpending(&pending) == 0 && sigismember(&pending, SIGUSR1));
	signal(SIGUSR1, SIG_IGN);
	CHECK(sigpending(&pending) == 0 && !sigismember(&pending, SIGUSR1));
}

static void interrupt_parent(void)
{
	await_sleep(getppid());
	CHECK(kill(getppid(), SIGUSR1) == 0);
}

static void fill_channel(int signal, siginfo_t *info, void *context)
{
	CHECK(write(channel[1], "x", 1) == 1);
}

static void read_restarts_only_with_sa_restart(void)
{
	char byte;
	CHECK(pipe(channel) == 0);
	handle(SIGUSR1, fill_channel, SA_RESTART);
	child_running(interrupt_parent);
	CHECK(read(channel[0], &byte, 1) == 1);
	handle(SIGUSR1, fill_channel, 0);
	child_running(interrupt_parent);
	CHECK_FAILS(read(channel[0], &byte, 1), EINTR);
}

static void poll_channel(void)
{
	CHECK(poll(&(struct pollfd){channel[0], POLLIN, 0}, 1, 600000) == 1);
}

static void stop_does_not_interrupt_a_call(void)
{
	CHECK(pipe(channel) == 0);
	pid_t child = child_running(poll_channel);
	await_sleep(child);
	CHECK(kill(child, SIGSTOP) == 0 && waitpid(child, NULL, WUNTRACED) == child);
	CHECK(kill(child, SIGCONT) == 0);
	await_sleep(child);
	CHECK(write(channel[1], "x", 1) == 1 && outcome_of(child) == 0);
}

static void temporary_mask_lasts_through_the_handler(void)
{
	sigset_t empty;
	sigemptyset(&empty);
	handle(SIGUSR1, note, SA_RESTART);
	change_mask(SIG_BLOCK, SIGUSR1);
	change_mask(SIG_BLOCK, SIGUSR2);
	CHECK(raise(SIGUSR1) == 0);
	CHECK_FAILS(sigsuspend(&empty), EINTR);
	CHECK(handled == 1 && !sigismember(&mask_in_handler, SIGUSR2) && is_blocked(SIGUSR1));
	CHECK(ppoll(NULL, 0, &(struct timespec){0, 0}, &empty) == 0 && is_blocked(SIGUSR2));
}

static void *call_until_handled(void *unused)
{
	change_mask(SIG_UNBLOCK, SIGUSR1);
	while (!handled)
		sched_yield();
	return NULL;
}

static void process_signal_goes_to_a_thread_that_takes_it(void)
{
	pthread_t thread;
	handle(SIGUSR1, note, 0);
	change_mask(SIG_BLOCK, SIGUSR1);
	CHECK(pthread_create(&thread, NULL, call_until_handled, NULL) == 0);
	CHECK(kill(getpid(), SIGUSR1) == 0 && pthread_join(thread, NULL) == 0);
	CHECK(handled == 1 && handling_thread != getpid());
}

static void clobber_fpu(int signal, siginfo_t *info, void *context)
{
	CHECK(fegetround() == FE_TONEAREST);
	fesetround(FE_DOWNWARD);
	__asm__ volatile("pxor %%xmm7, %%xmm7" : : : "xmm7");
	handled++;
}

static void signal_parent(void)
{
	CHECK(kill(getppid(), SIGUSR1) == 0);
}

static void busy_loop_is_interrupted_and_keeps_its_fpu(void)
{
	uint64_t kept = 0x123456789abcdef;
	handle(SIGUSR1, clobber_fpu, 0);
	fesetround(FE_UPWARD);
	child_running(signal_parent);
	__asm__ volatile("movq %0, %%xmm7; 1: cmpl $0, %1; je 1b; movq %%xmm7, %0"
			 : "+r"(kept)
			 : "m"(handled)
			 : "xmm7", "cc");
	CHECK(kept == 0x123456789abcdef && fegetround() == FE_UPWARD);
}

static void skip_instruction(int signal, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	CHECK(info->si_addr == (void *)registers[REG_RIP]);
	registers[REG_RIP] += 2;
	registers[REG_RAX] = 42;
}

static void handler_can_change_the_registers(void)
{
	long result;
	handle(SIGILL, skip_instruction, 0);
	__asm__ volatile("ud2" : "=a"(result));
	CHECK(result == 42);
}

static void unprotect(int signal, siginfo_t *info, void *context)
{
	note(signal, info, context);
	CHECK(mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE) == 0);
}

static void fault_is_handled_on_the_alternate_stack(void)
{
	stack_t stack = {.ss_sp = alternate_stack, .ss_size = 1};
	CHECK_FAILS(sigaltstack(&stack, NULL), ENOMEM);
	stack.ss_size = sizeof alternate_stack;
	CHECK(sigaltstack(&stack, NULL) == 0);
	handle(SIGSEGV, unprotect, SA_ONSTACK);
	volatile char *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	*page = 1;
	CHECK(last_info.si_addr == page && last_info.si_code == SEGV_ACCERR);
	CHECK(stack_in_handler.ss_flags == SS_ONSTACK);
}

static void autodisarm_hides_the_stack_from_the_handler(void)
{
	stack_t stack = {.ss_sp = alternate_stack, .ss_size = sizeof alternate_stack, .ss_flags = AUTODISARM};
	handle(SIGUSR1, note, SA_ONSTACK);
	CHECK(sigaltstack(&stack, NULL) == 0 && raise(SIGUSR1) == 0);
	CHECK(stack_in_handler.ss_flags == SS_DISABLE);
	CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == AUTODISARM &&
	      stack.ss_sp == alternate_stack);
}

static void fault_while_blocked(void)
{
	handle(SIGILL, note, 0);
	change_mask(SIG_BLOCK, SIGILL);
	__builtin_trap();
}

static void take_signal_on_unmapped_stack(void)
{
	CHECK(sigaltstack(&(stack_t){.ss_sp = (void *)4096, .ss_size = 32768}, NULL) == 0);
	handle(SIGUSR1, note, SA_ONSTACK);
	handle(SIGSEGV, note, SA_ONSTACK);
	raise(SIGUSR1);
}

static void return_without_a_frame(void)
{
	__asm__ volatile("xor %%esp, %%esp; syscall" : : "a"(SYS_rt_sigreturn));
}

static void signal_that_cannot_be_handled_is_fatal(void)
{
	CHECK(outcome_of(child_running(fault_while_blocked)) == -SIGILL);
	CHECK(outcome_of(child_running(take_signal_on_unmapped_stack)) == -SIGSEGV);
	CHECK(outcome_of(child_running(return_without_a_frame)) == -SIGSEGV);
}

static void signalfd_reports_a_childs_end(void)
{
	sigset_t set = change_mask(SIG_BLOCK, SIGCHLD);
	struct pollfd watch = {signalfd(-1, &set, SFD_NONBLOCK), POLLIN, 0};
	struct signalfd_siginfo record;
	CHECK_FAILS(read(watch.fd, &record, sizeof record), EAGAIN);
	pid_t child = child_running(sleep_for_ever);
	CHECK(kill(child, SIGTERM) == 0 && poll(&watch, 1, -1) == 1);
	CHECK_FAILS(read(watch.fd, &record, 1), EINVAL);
	CHECK(read(watch.fd, &record, sizeof record) == sizeof record);
	CHECK((pid_t)record.ssi_pid == child && record.ssi_code == CLD_KILLED &&
	      record.ssi_status == SIGTERM);
}

static void bad_arguments_are_refused(void)
{
	sigset_t set = {0};
	siginfo_t forged = {.si_code = SI_USER};
	CHECK_FAILS(kill(getpid(), 65), EINVAL);
	CHECK_FAILS(kill(getpid(), -1), EINVAL);
	CHECK_FAILS(sigaction(SIGKILL, &(struct sigaction){.sa_handler = SIG_IGN}, NULL), EINVAL);
	CHECK_FAILS(syscall(SYS_rt_sigaction, SIGUSR1, 1, NULL, 8), EFAULT);
	CHECK_FAILS(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &set, NULL, 4), EINVAL);
	CHECK_FAILS(syscall(SYS_rt_sigprocmask, 99, &set, NULL, 8), EINVAL);
	CHECK_FAILS(syscall(SYS_rt_sigqueueinfo, getppid(), 0, &forged), EPERM);
	CHECK_FAILS(tgkill(getppid(), gettid(), 0), ESRCH);
	change_mask(SIG_BLOCK, SIGKILL);
	CHECK(!is_blocked(SIGKILL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(handler_learns_the_sender_and_runs_masked),
		SCENARIO(standard_signals_merge_and_realtime_ones_queue),
		SCENARIO(full_queue_refuses_realtime_signals),
		SCENARIO(ignoring_discards_what_is_pending),
		SCENARIO(read_restarts_only_with_sa_restart),
		SCENARIO(stop_does_not_interrupt_a_call),
		SCENARIO(temporary_mask_lasts_through_the_handler),
		SCENARIO(process_signal_goes_to_a_thread_that_takes_it),
		SCENARIO(busy_loop_is_interrupted_and_keeps_its_fpu),
		SCENARIO(handler_can_change_the_registers),
		SCENARIO(fault_is_handled_on_the_alternate_stack),
		SCENARIO(autodisarm_hides_the_stack_from_the_handler),
		SCENARIO(signal_that_cannot_be_handled_is_fatal),
		SCENARIO(signalfd_reports_a_childs_end),
		SCENARIO(bad_arguments_are_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
