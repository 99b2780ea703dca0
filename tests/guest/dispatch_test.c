// How the number of a syscall is read.
#include <errno.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmocka.h>

static void unknown_numbers_give_enosys(void **state)
{
	static const long numbers[] = {SYS_tuxcall, 400,     511, 512, 1000,
				       0x3fffffff,  INT_MAX, -1,  -2,  INT_MIN};
	for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
		assert_int_equal(syscall(numbers[i], 0, 0, 0, 0, 0, 0), -1);
		assert_int_equal(errno, ENOSYS);
	}
}

static void upper_half_of_the_number_is_ignored(void **state)
{
	assert_int_equal(syscall(SYS_getpid | 1L << 32), getpid());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(unknown_numbers_give_enosys),
		cmocka_unit_test(upper_half_of_the_number_is_ignored),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
