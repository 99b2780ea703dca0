// The scheduler: sleeping and waking, alarms, watches, mutexes, and slow host calls.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "tests/unit/in_child.h"

enum {
	ALARMS = 500,
	CROWD = 20
};

static struct fiber *first;
static int finished;

static void start_crowd(void (*body)(void *))
{
	first = fiber_self();
	for (int i = 0; i < CROWD; i++)
		ASSERT(fiber_start(body, NULL));
}

static void finish(void)
{
	finished++;
	fiber_wake(first);
}

static void await_finished(int count)
{
	while (finished < count)
		fiber_sleep(NEVER);
}

static void wake_before_sleep(void)
{
	fiber_wake(fiber_self());
	ASSERT(fiber_sleep(NEVER));
	nanos deadline = deadline_after(2 * MILLISECOND);
	ASSERT(!fiber_sleep(deadline) && clock_now() >= deadline);
}

static void test_an_early_wake_up_is_kept_once(void **state)
{
	assert_int_equal(run_in_child(wake_before_sleep), 0);
}

static struct alarm alarms[ALARMS];
static nanos last_deadline;

static void ring(struct alarm *alarm)
{
	ASSERT((alarm - alarms) % 3 != 0 && alarm->deadline >= last_deadline &&
	       clock_now() >= alarm->deadline);
	last_deadline = alarm->deadline;
	finish();
}

static void set_and_cancel_alarms(void)
{
	first = fiber_self();
	nanos start = clock_now();
	for (int pass = 1; pass <= 2; pass++) {
		for (int i = 0; i < ALARMS; i++) {
			alarms[i].ring = ring;
			alarm_set(&alarms[i], start + (nanos)(i * 7919 * pass % 1000) * 10 * MICROSECOND);
		}
	}
	for (int i = 0; i < ALARMS; i += 3)
		alarm_cancel(&alarms[i]);
	await_finished(ALARMS - (ALARMS + 2) / 3);
	ASSERT(!fiber_sleep(start + 20 * MILLISECOND) || finished == ALARMS - (ALARMS + 2) / 3);
}

static void test_alarms_ring_in_order_unless_cancelled(void **state)
{
	assert_int_equal(run_in_child(set_and_cancel_alarms), 0);
}

static int channel[2];

static void read_one_byte(void *unused)
{
	char byte;
	host_call_begin();
	long got = host_result(read(channel[0], &byte, 1));
	host_call_end();
	ASSERT(got == 1);
	finish();
}

static void outlast_blocked_fibers(void)
{
	ASSERT(pipe(channel) == 0);
	start_crowd(read_one_byte);
	fiber_sleep(deadline_after(5 * MILLISECOND));
	ASSERT(finished == 0 && write(channel[1], (char[CROWD]){0}, CROWD) == CROWD);
	await_finished(CROWD);
}

static void test_blocked_host_calls_stall_no_other_fiber(void **state)
{
	assert_int_equal(run_in_child(outlast_blocked_fibers), 0);
}

static struct fiber_mutex mutex;
static int counter;

static void count_slowly(void *unused)
{
	for (int i = 0; i < 50; i++) {
		fiber_mutex_lock(&mutex);
		int seen = counter;
		host_call_begin();
		host_call_end();
		fiber_yield();
		counter = seen + 1;
		fiber_mutex_unlock(&mutex);
	}
	finish();
}

static void contend(void)
{
	start_crowd(count_slowly);
	await_finished(CROWD);
	ASSERT(counter == CROWD * 50);
}

static void test_a_mutex_holds_across_sleeps(void **state)
{
	assert_int_equal(run_in_child(contend), 0);
}

static void became_ready(struct host_watch *watch, uint32_t events)
{
	ASSERT(events == EPOLLIN);
	finish();
}

static void watch_a_pipe(void)
{
	first = fiber_self();
	struct host_watch watch = {.ready = became_ready};
	ASSERT(pipe(channel) == 0 && host_watch_start(&watch, channel[0], EPOLLIN) == 0);
	ASSERT(write(channel[1], "x", 1) == 1);
	await_finished(1);
	ASSERT(write(channel[1], "x", 1) == 1);
	host_watch_stop(&watch);
	ASSERT(!fiber_sleep(deadline_after(5 * MILLISECOND)) && finished == 1);
}

static void test_a_stopped_watch_is_never_called(void **state)
{
	assert_int_equal(run_in_child(watch_a_pipe), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_an_early_wake_up_is_kept_once),
		cmocka_unit_test(test_alarms_ring_in_order_unless_cancelled),
		cmocka_unit_test(test_blocked_host_calls_stall_no_other_fiber),
		cmocka_unit_test(test_a_mutex_holds_across_sleeps),
		cmocka_unit_test(test_a_stopped_watch_is_never_called),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
