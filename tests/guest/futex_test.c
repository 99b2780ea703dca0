// Futexes: who is woken, across mappings and processes, and locks whose owner dies.
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/guest/expect.h"

#define PAGE 4096
#define ANY FUTEX_BITSET_MATCH_ANY
#define CONTENDERS 4
#define ROUNDS 100

static long futex(uint32_t *word, int operation, uint32_t value, uintptr_t fourth, uint32_t *second,
		  uint32_t last)
{
	return syscall(SYS_futex, word, operation, value, fourth, second, last);
}

static long wake(uint32_t *word, int count)
{
	return futex(word, FUTEX_WAKE, count, 0, NULL, 0);
}

static void *shared_page(int fd)
{
	return mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
}

// A child that is asleep in the call, and exits with its errno.
static pid_t start_sleeper(uint32_t *word, int operation, uint32_t *second, uint32_t last)
{
	pid_t child = fork_child();
	if (child == 0)
		_exit(futex(word, operation, 0, 0, second, last) == 0 ? 0 : errno);
	await_sleep(child);
	return child;
}

static pid_t start_waiter(uint32_t *word)
{
	return start_sleeper(word, FUTEX_WAIT, NULL, 0);
}

static void wait_checks_its_arguments(void **state)
{
	uint32_t word = 1;
	struct timespec brief = {0, 1000};
	assert_fails(futex(&word, FUTEX_WAIT, 0, 0, NULL, 0), EAGAIN);
	assert_fails(futex(&word, FUTEX_WAIT_PRIVATE, 1, (uintptr_t)&brief, NULL, 0), ETIMEDOUT);
	assert_fails(futex(&word, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 1, (uintptr_t)&brief, NULL, ANY),
		     ETIMEDOUT);
	assert_fails(futex(&word, FUTEX_WAIT_BITSET, 1, 0, NULL, 0), EINVAL);
	assert_fails(futex((uint32_t *)1, FUTEX_WAIT, 0, 0, NULL, 0), EINVAL);
	assert_fails(futex(NULL, FUTEX_WAIT_PRIVATE, 0, 0, NULL, 0), EFAULT);
	assert_fails(wake(NULL, 1), EFAULT);
	assert_fails(futex(&word, 99, 0, 0, NULL, 0), ENOSYS);
}

static void shared_word_is_found_through_any_mapping(void **state)
{
	int fd = memfd_create("words", 0);
	assert_int_equal(ftruncate(fd, PAGE), 0);
	uint32_t *theirs = shared_page(fd);
	uint32_t *ours = shared_page(fd);
	pid_t first = start_waiter(theirs + 1);
	pid_t second = start_waiter(theirs + 1);
	assert_int_equal(wake(ours, INT_MAX), 0);
	assert_int_equal(futex(theirs + 1, FUTEX_WAKE_PRIVATE, 1, 0, NULL, 0), 0);
	assert_int_equal(wake(ours + 1, 1), 1);
	assert_int_equal(outcome_of(first), 0);
	assert_int_equal(wake(ours + 1, INT_MAX), 1);
	assert_int_equal(outcome_of(second), 0);
	assert_int_equal(ftruncate(fd, 0), 0);
	assert_fails(wake(ours, 1), EFAULT);
}

static void private_memory_is_not_shared_by_a_fork(void **state)
{
	static uint32_t word;
	pid_t child = start_waiter(&word);
	assert_int_equal(wake(&word, 1), 0);
	kill(child, SIGKILL);
	assert_int_equal(outcome_of(child), -SIGKILL);
}

static void bitsets_select_waiters(void **state)
{
	uint32_t *word = shared_page(-1);
	pid_t child = start_sleeper(word, FUTEX_WAIT_BITSET, NULL, 2);
	assert_int_equal(futex(word, FUTEX_WAKE_BITSET, 1, 0, NULL, 5), 0);
	assert_int_equal(futex(word, FUTEX_WAKE_BITSET, 1, 0, NULL, 6), 1);
	assert_int_equal(outcome_of(child), 0);
}

static void requeue_wakes_some_and_moves_some(void **state)
{
	uint32_t *words = shared_page(-1);
	pid_t children[] = {start_waiter(words), start_waiter(words), start_waiter(words)};
	assert_fails(futex(words, FUTEX_CMP_REQUEUE, 1, 1, words + 1, 9), EAGAIN);
	assert_int_equal(futex(words, FUTEX_CMP_REQUEUE, 0, INT_MAX, words, 0), 3);
	assert_int_equal(futex(words, FUTEX_CMP_REQUEUE, 1, 1, words + 1, 0), 2);
	assert_int_equal(wake(words + 1, INT_MAX), 1);
	assert_int_equal(wake(words, INT_MAX), 1);
	for (size_t i = 0; i < 3; i++)
		assert_int_equal(outcome_of(children[i]), 0);
}

static void wake_op_changes_the_word_and_tests_its_old_value(void **state)
{
	uint32_t *words = shared_page(-1);
	pid_t child = start_waiter(words + 1);
	assert_int_equal(
		futex(words, FUTEX_WAKE_OP, 1, 1, words + 1, FUTEX_OP(FUTEX_OP_ADD, -3, FUTEX_OP_CMP_LT, 0)),
		0);
	assert_int_equal(words[1], (uint32_t)-3);
	assert_int_equal(
		futex(words, FUTEX_WAKE_OP, 1, 1, words + 1, FUTEX_OP(FUTEX_OP_SET, 5, FUTEX_OP_CMP_LT, 0)),
		1);
	assert_int_equal(words[1], 5);
	assert_int_equal(outcome_of(child), 0);
}

static void waitv_names_the_word_that_was_woken(void **state)
{
	uint32_t *words = shared_page(-1);
	struct futex_waitv list[3];
	for (size_t i = 0; i < 3; i++)
		list[i] = (struct futex_waitv){.uaddr = (uintptr_t)(words + i), .flags = FUTEX_32};
	if (syscall(SYS_futex_waitv, list, 0, 0, NULL, 0) != 0 && errno == ENOSYS)
		skip(); // natively, before Linux 5.16
	pid_t child = fork_child();
	if (child == 0)
		_exit((int)syscall(SYS_futex_waitv, list, 3, 0, NULL, 0));
	await_sleep(child);
	assert_int_equal(wake(words + 2, 1), 1);
	assert_int_equal(outcome_of(child), 2);
	assert_int_equal(wake(words, 1), 0);
}

static void lock_is_handed_to_its_waiter(void **state)
{
	uint32_t *word = shared_page(-1);
	assert_fails(futex(word, FUTEX_UNLOCK_PI, 0, 0, NULL, 0), EPERM);
	assert_int_equal(futex(word, FUTEX_TRYLOCK_PI, 0, 0, NULL, 0), 0);
	assert_fails(futex(word, FUTEX_LOCK_PI, 0, 0, NULL, 0), EDEADLK);
	pid_t child = start_sleeper(word, FUTEX_LOCK_PI, NULL, 0);
	assert_int_equal(*word, gettid() | FUTEX_WAITERS);
	assert_fails(wake(word, 1), EINVAL);
	assert_int_equal(futex(word, FUTEX_UNLOCK_PI, 0, 0, NULL, 0), 0);
	assert_int_equal(outcome_of(child), 0);
	assert_int_equal(*word & FUTEX_TID_MASK, child);
	assert_fails(futex(word, FUTEX_LOCK_PI, 0, 0, NULL, 0), ESRCH);
}

static void waiters_can_be_requeued_to_a_lock(void **state)
{
	uint32_t *words = shared_page(-1);
	words[1] = gettid();
	pid_t child = start_sleeper(words, FUTEX_WAIT_REQUEUE_PI, words + 1, 0);
	assert_fails(futex(words, FUTEX_CMP_REQUEUE_PI, 1, 1, words + 2, 0), EINVAL);
	assert_int_equal(futex(words, FUTEX_CMP_REQUEUE_PI, 1, 1, words + 1, 0), 1);
	assert_int_equal(futex(words + 1, FUTEX_UNLOCK_PI, 0, 0, NULL, 0), 0);
	assert_int_equal(outcome_of(child), 0);
	assert_int_equal(words[1] & FUTEX_TID_MASK, child);
}

static pthread_mutex_t *robust_mutex(int protocol)
{
	pthread_mutex_t *mutex = shared_page(-1);
	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutexattr_setprotocol(&attributes, protocol);
	assert_int_equal(pthread_mutex_init(mutex, &attributes), 0);
	return mutex;
}

// A child that is asleep, either holding the mutex or waiting for it.
static pid_t start_locker(pthread_mutex_t *mutex)
{
	pid_t child = fork_child();
	if (child == 0) {
		int error = pthread_mutex_lock(mutex);
		_exit(error ? error : pause());
	}
	await_sleep(child);
	return child;
}

static void death_of_an_owner_reaches_the_next(void **state)
{
	for (int protocol = PTHREAD_PRIO_NONE; protocol <= PTHREAD_PRIO_INHERIT; protocol++) {
		pthread_mutex_t *mutex = robust_mutex(protocol);
		pid_t owner = start_locker(mutex);
		pid_t waiter = start_locker(mutex);
		kill(owner, SIGKILL);
		assert_int_equal(outcome_of(waiter), EOWNERDEAD);
		assert_int_equal(outcome_of(owner), -SIGKILL);
		assert_int_equal(pthread_mutex_lock(mutex), EOWNERDEAD);
		pthread_mutex_unlock(mutex);
	}
}

static int counter;

static void *count_under(void *mutex)
{
	for (int round = 0; round < ROUNDS; round++) {
		pthread_mutex_lock(mutex);
		int seen = counter;
		sched_yield();
		counter = seen + 1;
		pthread_mutex_unlock(mutex);
	}
	return NULL;
}

static void contended_mutexes_lose_no_update(void **state)
{
	for (int protocol = PTHREAD_PRIO_NONE; protocol <= PTHREAD_PRIO_INHERIT; protocol++) {
		pthread_mutex_t *mutex = robust_mutex(protocol);
		pthread_t threads[CONTENDERS];
		counter = 0;
		for (size_t i = 0; i < CONTENDERS; i++)
			assert_int_equal(pthread_create(&threads[i], NULL, count_under, mutex), 0);
		for (size_t i = 0; i < CONTENDERS; i++)
			pthread_join(threads[i], NULL);
		assert_int_equal(counter, CONTENDERS * ROUNDS);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(wait_checks_its_arguments),
		cmocka_unit_test(shared_word_is_found_through_any_mapping),
		cmocka_unit_test(private_memory_is_not_shared_by_a_fork),
		cmocka_unit_test(bitsets_select_waiters),
		cmocka_unit_test(requeue_wakes_some_and_moves_some),
		cmocka_unit_test(wake_op_changes_the_word_and_tests_its_old_value),
		cmocka_unit_test(waitv_names_the_word_that_was_woken),
		cmocka_unit_test(lock_is_handed_to_its_waiter),
		cmocka_unit_test(waiters_can_be_requeued_to_a_lock),
		cmocka_unit_test(death_of_an_owner_reaches_the_next),
		cmocka_unit_test(contended_mutexes_lose_no_update),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
