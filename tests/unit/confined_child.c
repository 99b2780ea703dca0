#include "tests/unit/confined_child.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "platform/debug/crash.h"
#include "platform/lockdown/privileges.h"

struct outcome in_child(int (*function)(const void *), const void *argument)
{
	int ends[2];
	assert_int_equal(pipe(ends), 0);
	pid_t child = fork();
	assert_true(child >= 0);
	if (child == 0) {
		dup2(ends[1], STDERR_FILENO);
		crash_handler_install("child");
		_exit(function(argument));
	}
	close(ends[1]);
	struct outcome outcome = {0};
	FILE *report = fdopen(ends[0], "r");
	outcome.report[fread(outcome.report, 1, sizeof outcome.report - 1, report)] = '\0';
	fclose(report);
	int status;
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status));
	outcome.status = WEXITSTATUS(status);
	return outcome;
}

void assert_reported(const struct outcome *outcome, const char *text)
{
	if (outcome->status != CRASH_EXIT_STATUS || !strstr(outcome->report, text))
		fail_msg("expected \"%s\", got status %d and:\n%s", text, outcome->status, outcome->report);
}

void enter_filter(const struct filter *filter)
{
	if (privileges_drop(0) || filter_install(filter))
		_exit(EXIT_FAILURE);
}
