#include "run/oci/waiting.h"

#include <errno.h>
#include <poll.h>
#include <sys/wait.h>

#include "base/host.h"

bool await_readable(int fd, nanos deadline)
{
	long ready;
	do {
		struct timespec left = nanos_to_timespec(max_i64(deadline - clock_now(), 0));
		ready = host_result(
			ppoll(&(struct pollfd){fd, POLLIN, 0}, 1, deadline == NEVER ? NULL : &left, NULL));
	} while (ready == -EINTR);
	return ready > 0;
}

int await_child(pid_t pid)
{
	int status;
	long result;
	while ((result = host_result(waitpid(pid, &status, 0))) == -EINTR)
		continue;
	return result < 0 ? (int)result : status;
}
