#include "tests/guest/expect.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t fork_child(void)
{
	pid_t child = fork();
	assert_true(child >= 0);
	if (child == 0) {
		static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS};
		for (size_t i = 0; i < sizeof(faults) / sizeof(faults[0]); i++)
			signal(faults[i], SIG_DFL);
		setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	}
	return child;
}

int outcome_of(pid_t child)
{
	int status = 0;
	assert_int_equal(waitpid(child, &status, 0), child);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

void await_sleep(pid_t id)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/stat", id);
	for (;;) {
		char line[512] = "";
		FILE *file = fopen(path, "r");
		assert_non_null(file);
		assert_non_null(fgets(line, sizeof(line), file));
		fclose(file);
		assert_null(strstr(line, ") Z "));
		if (strstr(line, ") S "))
			return;
		usleep(1000);
	}
}
