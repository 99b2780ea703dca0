#include "tests/guest/scenario.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

void scenario_check(bool holds, const char *condition, const char *file, int line)
{
	if (holds)
		return;
	dprintf(STDERR_FILENO, "%s:%d: %s does not hold (errno %d)\n", file, line, condition, errno);
	_exit(1);
}

pid_t child_running(void (*body)(void))
{
	pid_t parent = getpid(), child = fork_child();
	if (child != 0)
		return child;
	CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent);
	body();
	_exit(0);
}

void scenario_run(void **body)
{
	assert_int_equal(outcome_of(child_running(*body)), 0);
}

void sleep_for_ever(void)
{
	for (;;)
		pause();
}
