// Clocks, sleeps and timers. A loaded machine may be late, so these check only that nothing is early.
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/guest/expect.h"

#define MILLISECOND 1000000L

static volatile sig_atomic_t caught;

static void note_signal(int signal)
{
	caught = signal;
}

static void catch_signal(int signal)
{
	caught = 0;
	assert_int_equal(sigaction(signal,
				   &(struct sigaction){.sa_handler = note_signal, .sa_flags = SA_RESTART},
				   NULL),
			 0);
}

static int64_t in_nanos(struct timespec time)
{
	return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

static int64_t now(clockid_t clock)
{
	struct timespec time;
	assert_int_equal(clock_gettime(clock, &time), 0);
	return in_nanos(time);
}

static void sleep_milliseconds(long count)
{
	assert_int_equal(nanosleep(&(struct timespec){0, count * MILLISECOND}, NULL), 0);
}

static int status_of(pid_t child)
{
	int status;
	assert_int_equal(waitpid(child, &status, WUNTRACED), child);
	return status;
}

static void the_syscall_agrees_with_the_vdso(void **state)
{
	static const clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW,
					   CLOCK_MONOTONIC_COARSE, CLOCK_BOOTTIME};
	for (size_t i = 0; i < sizeof(clocks) / sizeof(*clocks); i++) {
		struct timespec time;
		int64_t before = now(clocks[i]);
		assert_int_equal(syscall(SYS_clock_gettime, clocks[i], &time), 0);
		assert_in_range(in_nanos(time), before, now(clocks[i]));
	}
	assert_fails(syscall(SYS_clock_gettime, 99, NULL), EINVAL);
}

static void cpu_clocks_count_work(void **state)
{
	clockid_t by_pid;
	assert_int_equal(clock_getcpuclockid(getpid(), &by_pid), 0);
	int64_t process = now(by_pid), thread = now(CLOCK_THREAD_CPUTIME_ID);
	while (now(CLOCK_THREAD_CPUTIME_ID) < thread + 5 * MILLISECOND)
		continue;
	assert_true(now(CLOCK_PROCESS_CPUTIME_ID) >= process + 5 * MILLISECOND);
}

static void sleeps_are_never_short(void **state)
{
	int64_t end = now(CLOCK_REALTIME) + 10 * MILLISECOND;
	struct timespec moment = {end / (1000 * MILLISECOND), end % (1000 * MILLISECOND)};
	assert_int_equal(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &moment, NULL), 0);
	assert_true(now(CLOCK_REALTIME) >= end);
	assert_int_equal(clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){0, -1}, NULL), EINVAL);
	assert_int_equal(clock_nanosleep(CLOCK_MONOTONIC_RAW, 0, &(struct timespec){0, 1}, NULL), EOPNOTSUPP);
}

static void a_handler_ends_a_sleep_and_leaves_the_rest(void **state)
{
	catch_signal(SIGALRM);
	assert_int_equal(setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL), 0);
	struct timespec left = {0};
	assert_fails(nanosleep(&(struct timespec){1000, 0}, &left), EINTR);
	assert_in_range(left.tv_sec, 900, 1000);
	assert_int_equal(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL), 0);
}

static void a_sleep_goes_on_after_a_stop(void **state)
{
	int64_t start = now(CLOCK_MONOTONIC);
	pid_t child = fork_child();
	if (child == 0)
		_exit(nanosleep(&(struct timespec){0, 200 * MILLISECOND}, NULL));
	sleep_milliseconds(20);
	assert_int_equal(kill(child, SIGSTOP), 0);
	int status = status_of(child);
	if (WIFSTOPPED(status)) {
		assert_int_equal(kill(child, SIGCONT), 0);
		status = status_of(child);
	}
	assert_int_equal(status, 0);
	assert_true(now(CLOCK_MONOTONIC) >= start + 200 * MILLISECOND);
}

static void an_alarm_outlives_exec_but_not_fork(void **state)
{
	alarm(1000);
	pid_t child = fork_child();
	if (child == 0) {
		if (alarm(0) != 0)
			_exit(1);
		signal(SIGALRM, SIG_DFL);
		ualarm(100000, 0);
		_exit(execlp("sleep", "sleep", "100", NULL));
	}
	assert_int_equal(outcome_of(child), -SIGALRM);
	assert_in_range(alarm(0), 900, 1000);
}

static void cpu_timers_fire_during_work(void **state)
{
	static const int timers[][2] = {{ITIMER_VIRTUAL, SIGVTALRM}, {ITIMER_PROF, SIGPROF}};
	for (size_t i = 0; i < 2; i++) {
		catch_signal(timers[i][1]);
		assert_int_equal(setitimer(timers[i][0], &(struct itimerval){.it_value = {0, 10000}}, NULL),
				 0);
		while (!caught)
			continue;
		assert_int_equal(caught, timers[i][1]);
	}
}

static void many_cpu_timers_all_fire(void **state)
{
	timer_t timers[200];
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGRTMIN);
	assert_int_equal(sigprocmask(SIG_BLOCK, &set, NULL), 0);
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
	struct itimerspec soon = {.it_value = {0, MILLISECOND}};
	const size_t count = sizeof(timers) / sizeof(timers[0]);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timers[i]), 0);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(timer_settime(timers[i], 0, &soon, NULL), 0);
	for (size_t fired = 0; fired < count;)
		fired += sigtimedwait(&set, NULL, &(struct timespec){0}) == SIGRTMIN;
	for (size_t i = 0; i < count; i++)
		assert_int_equal(timer_delete(timers[i]), 0);
}

static void the_cpu_limit_warns_and_then_kills(void **state)
{
	for (rlim_t hard = 0; hard < 2; hard++) {
		pid_t child = fork_child();
		if (child == 0) {
			catch_signal(SIGXCPU);
			setrlimit(RLIMIT_CPU, &(struct rlimit){0, hard * 100});
			while (!caught && now(CLOCK_PROCESS_CPUTIME_ID) < 5000 * MILLISECOND)
				continue;
			_exit(caught);
		}
		assert_int_equal(outcome_of(child), hard ? SIGXCPU : -SIGKILL);
	}
}

static void a_blocked_timer_counts_its_overruns(void **state)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGRTMIN);
	assert_int_equal(sigprocmask(SIG_BLOCK, &set, NULL), 0);
	timer_t timer;
	struct sigevent event = {
		.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN, .sigev_value.sival_int = 42};
	assert_int_equal(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
	assert_int_equal(
		timer_settime(timer, 0, &(struct itimerspec){{0, MILLISECOND}, {0, MILLISECOND}}, NULL), 0);
	sleep_milliseconds(20);
	siginfo_t info;
	assert_int_equal(sigwaitinfo(&set, &info), SIGRTMIN);
	assert_int_equal(info.si_code, SI_TIMER);
	assert_int_equal(info.si_value.sival_int, 42);
	assert_true(info.si_overrun >= 19);
	assert_int_equal(timer_getoverrun(timer), info.si_overrun);
	assert_int_equal(sigwaitinfo(&set, &info), SIGRTMIN);
	assert_int_equal(timer_delete(timer), 0);
	assert_int_equal(timer_delete(timer), -1);
}

static void a_silent_timer_runs_down(void **state)
{
	timer_t timer;
	struct itimerspec setting = {.it_value = {1000, 0}};
	assert_int_equal(timer_create(CLOCK_REALTIME, &(struct sigevent){.sigev_notify = SIGEV_NONE}, &timer),
			 0);
	assert_int_equal(timer_settime(timer, 0, &setting, NULL), 0);
	assert_int_equal(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, &setting), 0);
	assert_in_range(setting.it_value.tv_sec, 900, 999);
	sleep_milliseconds(1);
	assert_int_equal(timer_gettime(timer, &setting), 0);
	assert_int_equal(in_nanos(setting.it_value), 0);
}

static void a_timerfd_counts_expiries(void **state)
{
	int fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
	uint64_t count;
	assert_fails(read(fd, &count, sizeof(count)), EAGAIN);
	assert_int_equal(
		timerfd_settime(fd, 0, &(struct itimerspec){{0, MILLISECOND}, {0, MILLISECOND}}, NULL), 0);
	sleep_milliseconds(20);
	assert_int_equal(poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1), 1);
	assert_int_equal(read(fd, &count, sizeof(count)), sizeof(count));
	assert_true(count >= 20);

	assert_int_equal(
		timerfd_settime(fd, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value = {0, 1}}, NULL), 0);
	assert_int_equal(poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1), 1);
	assert_int_equal(read(fd, &count, sizeof(count)), sizeof(count));
	assert_int_equal(count, 1);
	assert_int_equal(poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_syscall_agrees_with_the_vdso),
		cmocka_unit_test(cpu_clocks_count_work),
		cmocka_unit_test(sleeps_are_never_short),
		cmocka_unit_test(a_handler_ends_a_sleep_and_leaves_the_rest),
		cmocka_unit_test(a_sleep_goes_on_after_a_stop),
		cmocka_unit_test(an_alarm_outlives_exec_but_not_fork),
		cmocka_unit_test(cpu_timers_fire_during_work),
		cmocka_unit_test(many_cpu_timers_all_fire),
		cmocka_unit_test(the_cpu_limit_warns_and_then_kills),
		cmocka_unit_test(a_blocked_timer_counts_its_overruns),
		cmocka_unit_test(a_silent_timer_runs_down),
		cmocka_unit_test(a_timerfd_counts_expiries),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
