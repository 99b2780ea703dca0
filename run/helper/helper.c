#include "run/helper/helper.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "base/passing.h"
#include "run/helper/inbox.h"

struct launch_header {
	uint32_t size;
	int32_t sentry_pid;
	uint32_t quiet, files_by_stream;
};

int helper_send_launch(int control, int32_t sentry_pid, bool quiet, bool files_by_stream,
		       const struct buffer *part)
{
	SCOPED_BUFFER struct buffer message = {0};
	struct launch_header header = {(uint32_t)part->length, sentry_pid, quiet, files_by_stream};
	buffer_add(&message, &header, sizeof(header));
	buffer_add(&message, buffer_text(part), part->length);
	return part->failed || message.failed ? -ENOMEM
					      : socket_send_all(control, message.data, message.length);
}

static int receive_launch(struct helper_launch *launch)
{
	struct launch_header header;
	int error = host_read_all(HELPER_CONTROL_FD, &header, sizeof(header));
	if (error < 0)
		return error;
	log_set_quiet(header.quiet);
	void *part = buffer_extend(&launch->storage, header.size);
	if (!part)
		return -ENOMEM;
	launch->sentry_pid = header.sentry_pid;
	launch->files_by_stream = header.files_by_stream;
	launch->part = cursor_over(part, header.size);
	return host_read_all(HELPER_CONTROL_FD, part, header.size);
}

void helper_start(struct helper_launch *launch)
{
	// A write that the host refuses is the workload's error to get.
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	*launch = (struct helper_launch){0};
	int error = receive_launch(launch);
	if (error == 0)
		error = inbox_join(HELPER_REPORT_FD);
	if (error == 0)
		return;
	if (error == -EBADF || error == -ENOTSOCK)
		log_error("%s is started by sentryrun, not by hand", program_invocation_short_name);
	else if (error != -EPIPE)
		log_error("%s cannot start: %s", program_invocation_short_name, strerror(-error));
	_exit(EXIT_REFUSED);
}
