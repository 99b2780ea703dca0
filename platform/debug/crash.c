#include "platform/debug/crash.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "platform/debug/backtrace.h"
#include "platform/debug/syscall_name.h"

#ifdef SR_DEBUG
#include <sanitizer/common_interface_defs.h>
#endif

#define HANDLER_STACK_SIZE (128 * KIB)
// The si_code of a SIGSYS that a filter raised.
#define RAISED_BY_SECCOMP 1

static const char *process_name;
static atomic_flag reporting = ATOMIC_FLAG_INIT;

// Lets one thread report; the others wait here for the exit.
static void begin_report(void)
{
	while (atomic_flag_test_and_set(&reporting))
		sleep(1);
}

static void describe(int signal, const siginfo_t *info)
{
	if (signal == SIGSYS && info->si_code == RAISED_BY_SECCOMP) {
		const char *name = syscall_name((uint64_t)info->si_syscall);
		log_error("%s made a forbidden host call: %s (%d)", process_name, name ? name : "unknown",
			  info->si_syscall);
	} else if (info->si_code > 0) {
		log_error("%s crashed: SIG%s at address %p", process_name, sigabbrev_np(signal),
			  info->si_addr);
	} else {
		log_error("%s crashed: SIG%s", process_name, sigabbrev_np(signal));
	}
}

// On a signal stack, AddressSanitizer would read /proc before a call that does not return.
__attribute__((no_sanitize_address)) static void handle_crash(int signal, siginfo_t *info, void *interrupted)
{
	begin_report();
	describe(signal, info);
	backtrace_print(interrupted);
	_exit(CRASH_EXIT_STATUS);
}

#ifdef SR_DEBUG
// Under a filter a sanitizer cannot open the program to name functions, so its report gets our backtrace too.
__attribute__((no_sanitize_address)) static void handle_sanitizer_report(void)
{
	log_error("%s crashed: a sanitizer found an error", process_name);
	backtrace_print(NULL);
	_exit(CRASH_EXIT_STATUS);
}
#endif

void crash_handler_prepare_thread(void)
{
	// A sanitizer has set up its own, and unmaps whichever it finds when the thread ends.
	stack_t stack;
	if (sigaltstack(NULL, &stack) == 0 && !(stack.ss_flags & SS_DISABLE))
		return;
	void *memory =
		mmap(NULL, HANDLER_STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory != MAP_FAILED)
		sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = HANDLER_STACK_SIZE}, NULL);
}

void crash_handler_install(const char *process)
{
	static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT, SIGSYS};

	process_name = process;
	backtrace_prepare();
	crash_handler_prepare_thread();

	// With every signal blocked, a fault in the handler itself ends the process at once.
	struct sigaction action = {.sa_sigaction = handle_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i], &action, NULL);
#ifdef SR_DEBUG
	__sanitizer_set_death_callback(handle_sanitizer_report);
#endif
}
