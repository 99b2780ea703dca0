// Crash reports, from under the tightest filter.
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/log.h"
#include "platform/debug/crash.h"
#include "platform/fiber.h"
#include "tests/unit/confined_child.h"

extern const struct filter sentry_filter;

// Hides from the compiler that the faults below are certain.
static volatile bool goes_wrong = true;

__attribute__((noinline)) static void break_an_invariant(void)
{
	ASSERT(!goes_wrong);
}

static int panic_under_filter(const void *unused)
{
	enter_filter(&sentry_filter);
	break_an_invariant();
	return 0;
}

static void crash_report_names_the_functions(void **state)
{
	struct outcome outcome = in_child(panic_under_filter, NULL);
	assert_reported(&outcome, "!goes_wrong");
	assert_reported(&outcome, "child crashed: SIGILL");
	assert_reported(&outcome, " break_an_invariant");
	assert_reported(&outcome, " panic_under_filter");
}

__attribute__((noinline)) static int descend(const volatile char *above)
{
	volatile char frame[512] = {*above};
	return goes_wrong ? descend(frame) + frame[1] : 0;
}

static void *overflow_stack(void *unused)
{
	crash_handler_prepare_thread();
	return descend("") ? "" : NULL;
}

static int overflow_a_thread_under_filter(const void *unused)
{
	enter_filter(&sentry_filter);
	pthread_t thread;
	return pthread_create(&thread, NULL, overflow_stack, NULL) || pthread_join(thread, NULL);
}

static void stack_overflow_is_reported(void **state)
{
	struct outcome outcome = in_child(overflow_a_thread_under_filter, NULL);
	assert_reported(&outcome, "child crashed: SIGSEGV");
	assert_reported(&outcome, "#5  descend");
}

static void overflow_fiber(void *unused)
{
	_exit(descend(""));
}

static void panic_in_fiber(void *unused)
{
	break_an_invariant();
	_exit(0);
}

static int run_fiber_under_filter(const void *body)
{
	enter_filter(&sentry_filter);
	fiber_main((void (*)(void *))body, NULL);
}

static void crashes_on_a_fibers_stack_are_reported(void **state)
{
	struct outcome outcome = in_child(run_fiber_under_filter, panic_in_fiber);
	assert_reported(&outcome, " panic_in_fiber");
	outcome = in_child(run_fiber_under_filter, overflow_fiber);
	assert_reported(&outcome, "#5  descend");
}

#ifdef SR_DEBUG
static void overrun_in_fiber(void *unused)
{
	volatile char *volatile block = malloc(1);
	block[1] = 0;
	_exit(0);
}

static void sanitizers_report_from_under_the_filter(void **state)
{
	struct outcome outcome = in_child(run_fiber_under_filter, overrun_in_fiber);
	assert_reported(&outcome, "heap-buffer-overflow");
	assert_reported(&outcome, " overrun_in_fiber");
}
#endif

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(crash_report_names_the_functions),
		cmocka_unit_test(stack_overflow_is_reported),
		cmocka_unit_test(crashes_on_a_fibers_stack_are_reported),
#ifdef SR_DEBUG
		cmocka_unit_test(sanitizers_report_from_under_the_filter),
#endif
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
