// Both platforms, driven directly with a few bytes of machine code as the workload.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "platform/host/backend.h"
#include "platform/sched/doorbell.h"
#include "tests/unit/in_child.h"

enum {
	CODE = 0x100000,
	DATA = CODE + 0x800,
	UNMAPPED = 0x900000,
	STATUS_FAILED = 125
};

// mov %rax, %rdi; mov $SYS_getppid, %eax; syscall; and again
static const uint8_t echo_result[] = {0x48, 0x89, 0xc7, 0xb8, SYS_getppid, 0, 0, 0, 0x0f, 0x05, 0xeb, 0xf4};
static const uint8_t spin[] = {0xeb, 0xfe};

static struct context *start(const uint8_t *code, size_t size)
{
	struct context *context;
	struct memory_change map = {.kind = MEMORY_MAP, .address = CODE, .length = GUEST_PAGE_SIZE, .fd = -1};
	map.protection = PROT_READ | PROT_WRITE | PROT_EXEC;
	map.flags = MAP_PRIVATE | MAP_ANONYMOUS;
	ASSERT(context_create(&context) == 0 && context_change_memory(context, &map, 1, NULL) == 0);
	ASSERT(space_write(context_space(context), CODE, code, size) == size);
	context_registers(context)->rip = CODE;
	return context;
}

static struct stop run(struct context *context, enum stop_kind expected)
{
	struct stop stop;
	context_run(context, &stop);
	ASSERT(stop.kind == expected);
	return stop;
}

static void on_both(void (*body)(void))
{
	assert_int_equal(run_on_platform(PLATFORM_SECCOMP, body), 0);
	assert_int_equal(run_on_platform(PLATFORM_PTRACE, body), 0);
}

static void answer_calls(void)
{
	struct context *context = start(echo_result, sizeof echo_result);
	for (uint64_t i = 0; i < 200; i++) {
		struct stop stop = run(context, STOP_SYSCALL);
		ASSERT(stop.syscall.number == SYS_getppid && stop.syscall.args[0] == i);
		if (i % 7 == 0)
			ASSERT(context_registers(context)->rip == CODE + 10);
		context_set_result(context, (int64_t)i + 1);
	}
}

static void test_results_reach_the_workload(void **state)
{
	on_both(answer_calls);
}

static void look_for_the_sentry(void)
{
	static char in_data = 1;
	char on_stack = 1, byte;
	struct space *space = context_space(start(spin, sizeof spin));
	ASSERT(space_read(space, (uint64_t)&in_data, &byte, 1) == 0);
	ASSERT(space_read(space, (uint64_t)&on_stack, &byte, 1) == 0);
	ASSERT(space_read(space, (uint64_t)memcpy, &byte, 1) == 0);
	ASSERT(space_write(space, stub_area_address(), &byte, 1) == 0);
}

static void test_a_new_space_holds_nothing_of_the_sentry(void **state)
{
	on_both(look_for_the_sentry);
}

static void clone_both_ways(void)
{
	struct context *parent = start(echo_result, sizeof echo_result);
	run(parent, STOP_SYSCALL);
	for (uint32_t i = 1; i <= 20; i++) {
		bool shared = i % 2;
		struct context *child;
		uint32_t found, seen = 0;
		ASSERT(context_write_later(parent, DATA, &seen, sizeof seen) == sizeof seen);
		ASSERT(context_clone(parent, shared, &child) == 0);
		context_set_result(child, i);
		ASSERT(run(child, STOP_SYSCALL).syscall.args[0] == i);
		ASSERT(context_swap_word(child, DATA, 0, i, &found) == 0 && found == 0);
		ASSERT(context_swap_word(child, UNMAPPED, 0, i, &found) == -EFAULT);
		ASSERT(context_read(parent, DATA, &seen, sizeof seen) == sizeof seen &&
		       seen == (shared ? i : 0));
		context_destroy(child);
	}
}

static void test_threads_share_memory_and_forks_copy_it(void **state)
{
	on_both(clone_both_ways);
}

static void fault(void)
{
	struct context *context = start(spin, sizeof spin);
	context_registers(context)->rip = UNMAPPED;
	struct stop stop = run(context, STOP_FAULT);
	ASSERT(stop.fault.signal == SIGSEGV && stop.fault.code == SEGV_MAPERR &&
	       stop.fault.address == UNMAPPED);
}

static void test_a_fault_tells_its_address(void **state)
{
	on_both(fault);
}

static struct context *victim;

static void interrupt_victim(struct alarm *alarm)
{
	context_interrupt(victim);
}

static void kill_victim(struct alarm *alarm)
{
	context_kill(victim);
}

static void stop_victim(void (*how)(struct alarm *), enum stop_kind expected)
{
	struct alarm alarm = {.ring = how};
	alarm_set(&alarm, deadline_after(20 * MILLISECOND));
	run(victim, expected);
}

static void stop_a_busy_loop(void)
{
	victim = start(spin, sizeof spin);
	stop_victim(interrupt_victim, STOP_INTERRUPT);
	ASSERT(context_registers(victim)->rip == CODE);
	stop_victim(kill_victim, STOP_GONE);
}

static void test_a_busy_loop_can_be_stopped(void **state)
{
	on_both(stop_a_busy_loop);
}

// Long enough for stubs and workers to stop yielding.
static void let_all_fall_asleep(void)
{
	fiber_sleep(deadline_after(20 * MILLISECOND));
}

static void interrupt_victim_now(void *unused)
{
	context_interrupt(victim);
}

static void interrupt_a_reused_thread(void)
{
	struct context *parent = start(spin, sizeof spin), *ended;
	if (!platform_layout()->shortcut_entry)
		return;
	ASSERT(context_clone(parent, true, &ended) == 0);
	context_registers(ended)->rip = platform_layout()->shortcut_entry;
	run(ended, STOP_SYSCALL);
	context_destroy(ended);

	ASSERT(context_clone(parent, true, &victim) == 0);
	let_all_fall_asleep();
	ASSERT(fiber_start(interrupt_victim_now, NULL));
	run(victim, STOP_INTERRUPT);
}

static void test_a_thread_that_ended_in_a_shortcut_loses_no_interrupt_of_the_next(void **state)
{
	assert_int_equal(run_on_platform(PLATFORM_SECCOMP, interrupt_a_reused_thread), 0);
}

static void die_while_ringing(void)
{
	struct context *survivor = start(echo_result, sizeof echo_result), *ringer = start(spin, sizeof spin);
	run(survivor, STOP_SYSCALL);
	let_all_fall_asleep();
	// What doorbell_needs_wake leaves behind.
	for (size_t i = 0; i < DOORBELL_COUNT; i++) {
		uint64_t bell = stub_area_address() + STUB_DOORBELLS_OFFSET +
				offsetof(struct doorbells, bell) + i * sizeof(struct doorbell);
		ASSERT(space_write(context_space(ringer), bell + offsetof(struct doorbell, attended),
				   &(uint32_t){1}, sizeof(uint32_t)) == sizeof(uint32_t));
	}
	stub_kill(ringer);
	run(survivor, STOP_SYSCALL);
}

static void test_a_stub_that_is_killed_while_it_rings_strands_no_other(void **state)
{
	assert_int_equal(run_on_platform(PLATFORM_SECCOMP, die_while_ringing), 0);
}

static void write_to_the_bulletin(void)
{
	static const uint8_t store[] = {0x88, 0x07, 0x0f, 0x05}; // mov %al, (%rdi); syscall
	const uint64_t places[] = {STUB_DOORBELLS_OFFSET + sizeof(struct doorbells) - 1,
				   STUB_BULLETIN_OFFSET};
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		struct context *context = start(store, sizeof store);
		context_registers(context)->rdi = stub_area_address() + places[i];
		run(context, places[i] == STUB_BULLETIN_OFFSET ? STOP_FAULT : STOP_SYSCALL);
	}
}

static void test_the_workload_cannot_write_to_the_bulletin(void **state)
{
	assert_int_equal(run_on_platform(PLATFORM_SECCOMP, write_to_the_bulletin), 0);
}

// With a positive code, as when the supervisor's pipe sends them.
static _Noreturn void stop_and_continue(pid_t stub)
{
	int ends[2];
	ASSERT(pipe(ends) == 0 && fcntl(ends[0], F_SETOWN, stub) == 0 &&
	       fcntl(ends[0], F_SETFL, O_ASYNC) == 0);
	for (bool stop = true;; stop = !stop) {
		ASSERT(fcntl(ends[0], F_SETSIG, stop ? SIGSTOP : SIGCONT) == 0);
		ASSERT(write(ends[1], "", 1) == 1 && read(ends[0], &(char){0}, 1) == 1);
		usleep(stop ? 50 : 300);
	}
}

static void work_between_freezes(void)
{
	struct context *parent = start(echo_result, sizeof echo_result);
	if (fork() == 0)
		stop_and_continue(parent->pid);
	for (int i = 0; i < 200; i++) {
		struct stop stop;
		struct context *child;
		context_run(parent, &stop);
		ASSERT(stop.kind == STOP_SYSCALL || stop.kind == STOP_INTERRUPT);
		ASSERT(context_clone(parent, false, &child) == 0);
		context_destroy(child);
	}
}

static void test_freezing_fails_no_clone_and_looks_like_no_fault(void **state)
{
	on_both(work_between_freezes);
}

// Points the workload at the stub's own syscall instruction, as a hijacker would.
static struct context *hijack(const struct host_call *call)
{
	struct context *context = start(spin, sizeof spin);
	struct registers *registers = context_registers(context);
	registers->rip = stub_area_address() + stub_image_header()->traced_call;
	registers->rax = call->number;
	registers->rdi = call->args[0];
	registers->rsi = call->args[1];
	return context;
}

static struct host_call hijacked_call;

static void make_hijacked_call(void)
{
	struct stop stop;
	context_run(hijack(&hijacked_call), &stop);
	ASSERT(stop.kind == STOP_FAULT && stop.fault.signal == SIGTRAP); // what follows the instruction
}

static void test_a_host_call_that_was_not_ordered_ends_the_sandbox(void **state)
{
	const struct host_call refused[] = {
		{SYS_munmap, {UNMAPPED, GUEST_PAGE_SIZE}}, // reaches the gate
		{SYS_getpid, {0}},
		{SYS_futex, {DATA, 1}}, // a wake-up outside the mailboxes
	};
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		hijacked_call = refused[i];
		assert_int_equal(run_on_platform(PLATFORM_SECCOMP, make_hijacked_call), STATUS_FAILED);
	}
	hijacked_call = (struct host_call){.number = SYS_sched_yield};
	assert_int_equal(run_on_platform(PLATFORM_SECCOMP, make_hijacked_call), 0);
}

static void hijack_under_ptrace(void)
{
	ASSERT(run(hijack(&(struct host_call){.number = SYS_getpid}), STOP_SYSCALL).syscall.number ==
	       SYS_getpid);
}

static void test_under_ptrace_even_the_stubs_instruction_is_trapped(void **state)
{
	assert_int_equal(run_on_platform(PLATFORM_PTRACE, hijack_under_ptrace), 0);
}

// rt_sigreturn is one of the calls that a hijacker has, and it sets the signal mask.
static void resist_interrupts(void)
{
	victim = hijack(&(struct host_call){.number = SYS_rt_sigreturn});
	ucontext_t frame = {.uc_stack.ss_flags = SS_DISABLE};
	frame.uc_mcontext.gregs[REG_RIP] = CODE;
	frame.uc_mcontext.gregs[REG_CSGSFS] = 0x33;
	sigfillset(&frame.uc_sigmask);
	ASSERT(space_write(context_space(victim), DATA, &frame, sizeof frame) == sizeof frame);
	context_registers(victim)->rsp = DATA;
	stop_victim(kill_victim, STOP_GONE);
}

static void test_a_stub_that_blocks_signals_is_still_killed(void **state)
{
	assert_int_equal(run_on_platform(PLATFORM_SECCOMP, resist_interrupts), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_results_reach_the_workload),
		cmocka_unit_test(test_a_new_space_holds_nothing_of_the_sentry),
		cmocka_unit_test(test_threads_share_memory_and_forks_copy_it),
		cmocka_unit_test(test_a_fault_tells_its_address),
		cmocka_unit_test(test_a_busy_loop_can_be_stopped),
		cmocka_unit_test(test_a_thread_that_ended_in_a_shortcut_loses_no_interrupt_of_the_next),
		cmocka_unit_test(test_a_stub_that_is_killed_while_it_rings_strands_no_other),
		cmocka_unit_test(test_the_workload_cannot_write_to_the_bulletin),
		cmocka_unit_test(test_freezing_fails_no_clone_and_looks_like_no_fault),
		cmocka_unit_test(test_a_host_call_that_was_not_ordered_ends_the_sandbox),
		cmocka_unit_test(test_under_ptrace_even_the_stubs_instruction_is_trapped),
		cmocka_unit_test(test_a_stub_that_blocks_signals_is_still_killed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
