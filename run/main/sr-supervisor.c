// Supervises one sandbox on behalf of a program that uses the library.
#include <fcntl.h>
#include <unistd.h>

#include "base/log.h"
#include "platform/debug/crash.h"
#include "run/library/request.h"
#include "run/supervisor/process.h"
#include "run/supervisor/service.h"

// Before anything is opened, which would take the number of a descriptor that was not given.
static struct lent_descriptors take_descriptors(void)
{
	supervisor_let_go(STDERR_FILENO);
	struct lent_descriptors lent = {.terminal_channel = -1};
	lent.collection = fcntl(HELPER_COLLECTION_FD, F_GETFD) < 0 ? -1 : HELPER_COLLECTION_FD;
	for (int i = 0; i < 3; i++) {
		lent.stdio[i] = HELPER_STDIO_FD + i;
		if (fcntl(lent.stdio[i], F_GETFD) < 0)
			supervisor_let_go(lent.stdio[i]);
	}
	return lent;
}

int main(void)
{
	if (fcntl(SUPERVISOR_ANSWER_FD, F_GETFD) < 0) {
		log_error("sr-supervisor is started by libsentryrun, not by hand");
		return EXIT_REFUSED;
	}
	struct lent_descriptors lent = take_descriptors();
	crash_handler_install("sr-supervisor");
	return service_run(
		(struct service){HELPER_CONTROL_FD, SUPERVISOR_ANSWER_FD, SUPERVISOR_HOST_FD, lent, NULL});
}
