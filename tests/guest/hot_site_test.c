// A syscall instruction that runs often is rewritten. It must go on behaving as the instruction does.
#include <asm/prctl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "tests/guest/expect.h"

enum {
	OFTEN = 2000,
	THREADS = 4,
	CARRY = 1,
	DIRECTION = 0x400
};

// True if the call changed no register but rax, rcx and r11, and no flag.
__attribute__((noinline)) static int getppid_keeps_registers(long parent, long seed)
{
	register long r8 __asm__("r8") = seed + 1, r9 __asm__("r9") = seed + 2, r10 __asm__("r10") = seed + 3;
	long rdi = seed + 4, rsi = seed + 5, rdx = seed + 6, result, flags;
	double vector = (double)seed;
	__asm__ volatile("sub $128, %%rsp; stc; std; mov %[number], %%eax; syscall;"
			 "pushfq; pop %[flags]; cld; add $128, %%rsp"
			 : "=&a"(result), [flags] "=&r"(flags), "+r"(r8), "+r"(r9), "+r"(r10), "+D"(rdi),
			   "+S"(rsi), "+d"(rdx), "+x"(vector)
			 : [number] "i"(SYS_getppid)
			 : "rcx", "r11", "cc");
	return result == parent && r8 == seed + 1 && r9 == seed + 2 && r10 == seed + 3 && rdi == seed + 4 &&
	       rsi == seed + 5 && rdx == seed + 6 && (long)vector == seed && flags & CARRY &&
	       flags & DIRECTION;
}

static void *call_often(void *unused)
{
	long parent = getppid(), wrong = 0;
	for (long i = 0; i < OFTEN; i++)
		wrong += !getppid_keeps_registers(parent, i);
	return (void *)wrong;
}

static atomic_int caught;

static void count_signal(int number)
{
	caught++;
	getppid();
}

// First, so that the site is rewritten while other threads run it.
static void test_registers_survive_threads_and_signals(void **state)
{
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_signal, .sa_flags = SA_RESTART}, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
	while (caught < 100) {
		pthread_t threads[THREADS];
		for (int i = 0; i < THREADS; i++)
			assert_int_equal(pthread_create(&threads[i], NULL, call_often, NULL), 0);
		for (int i = 0; i < THREADS; i++) {
			void *wrong;
			pthread_join(threads[i], &wrong);
			assert_null(wrong);
		}
		assert_null(call_often(NULL));
	}
	setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static int ends[2];

static void feed_pipe(int number)
{
	if (write(ends[1], "z", 1) != 1)
		_exit(1);
}

static void test_a_hot_read_restarts_and_fails_as_ever(void **state)
{
	char byte;
	assert_int_equal(pipe(ends), 0);
	for (int i = 0; i < OFTEN; i++) {
		assert_int_equal(write(ends[1], &(char){(char)(i % 100)}, 1), 1);
		assert_int_equal(read(ends[0], &byte, 1), 1);
		assert_int_equal(byte, i % 100);
	}
	assert_fails(read(-1, &byte, 1), EBADF);
	assert_fails(write(ends[1], (void *)0x20000, 1), EFAULT);
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = feed_pipe, .sa_flags = SA_RESTART}, NULL);
	ualarm(10000, 0);
	assert_int_equal(read(ends[0], &byte, 1), 1);
	assert_int_equal(byte, 'z');
}

static void test_a_workload_may_have_its_own_gs(void **state)
{
	static long own[32];
	assert_null(call_often(NULL));
	pid_t child = fork_child();
	if (child == 0) {
		unsigned long base = 1;
		int fine = syscall(SYS_arch_prctl, ARCH_GET_GS, &base) == 0 && base == 0 &&
			   syscall(SYS_arch_prctl, ARCH_SET_GS, own) == 0 && !call_often(NULL);
		for (size_t i = 0; i < sizeof own / sizeof own[0]; i++)
			fine &= own[i] == 0;
		_exit(!fine);
	}
	assert_int_equal(outcome_of(child), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_registers_survive_threads_and_signals),
		cmocka_unit_test(test_a_hot_read_restarts_and_fails_as_ever),
		cmocka_unit_test(test_a_workload_may_have_its_own_gs),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
