#include "run/supervisor/outcome.h"

#include <string.h>
#include <sys/wait.h>

#include "base/escape.h"
#include "run/helper/helper.h"

struct outcome outcome_of_wait_status(int status)
{
	if (WIFSIGNALED(status))
		return (struct outcome){OUTCOME_SIGNALED, EXIT_SIGNALED + WTERMSIG(status),
					.signal = WTERMSIG(status)};
	return (struct outcome){OUTCOME_EXITED, .exit_code = WEXITSTATUS(status)};
}

struct outcome outcome_of_exec_error(const char *name, int error)
{
	struct outcome outcome = {OUTCOME_ERROR, EXIT_NOT_FOUND, .error_code = "not_found"};
	if (error == ENOENT) {
		failure_set(&outcome.message, "%s: command not found", escaped(name).text);
	} else {
		outcome = (struct outcome){OUTCOME_ERROR, EXIT_CANNOT_RUN, .error_code = "cannot_run"};
		failure_set(&outcome.message, "cannot run %s: %s", escaped(name).text, strerror(error));
	}
	outcome.exec_error = error;
	return outcome;
}

struct outcome outcome_of_failure(const char *error_code, const struct failure *failure)
{
	return (struct outcome){OUTCOME_ERROR, EXIT_REFUSED, .error_code = error_code, .message = *failure};
}
