#include "tests/unit/in_fiber.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "platform/fiber.h"

#define SECONDS_UNTIL_HUNG 60

static void (*child_body)(void);

static void run_body(void *unused)
{
	child_body();
	_exit(0);
}

int run_in_fiber(void (*body)(void))
{
	pid_t child = fork();
	if (child == 0) {
		// These are cmocka's, which would go on with the next test in this process.
		signal(SIGILL, SIG_DFL);
		signal(SIGSEGV, SIG_DFL);
		alarm(SECONDS_UNTIL_HUNG);
		child_body = body;
		fiber_main(run_body, NULL);
	}
	int status = -1;
	return child > 0 && waitpid(child, &status, 0) == child ? status : -1;
}
