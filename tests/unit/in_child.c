#include "tests/unit/in_child.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"

enum {
	TIME_LIMIT_SECONDS = 120
};

static void (*chosen_body)(void);

static void first_fiber(void *unused)
{
	chosen_body();
	_exit(0);
}

static int run(int kind, void (*body)(void), void (*in_parent)(void))
{
	pid_t child = fork();
	ASSERT(child >= 0);
	if (child == 0) {
		ASSERT(setpgid(0, 0) == 0);
		signal(SIGILL, SIG_DFL);
		signal(SIGSEGV, SIG_DFL);
		alarm(TIME_LIMIT_SECONDS);
		ASSERT(kind < 0 || platform_start((enum platform_kind)kind) == kind);
		chosen_body = body;
		fiber_main(first_fiber, NULL);
	}
	if (in_parent)
		in_parent();
	// The stubs are in the child's group, whose id is safe to use until the child is reaped.
	ASSERT(waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0);
	killpg(child, SIGKILL);
	int status;
	ASSERT(waitpid(child, &status, 0) == child);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

int run_in_child(void (*body)(void))
{
	return run(-1, body, NULL);
}

int run_in_child_beside(void (*in_parent)(void), void (*body)(void))
{
	return run(-1, body, in_parent);
}

int run_on_platform(enum platform_kind kind, void (*body)(void))
{
	return run((int)kind, body, NULL);
}
