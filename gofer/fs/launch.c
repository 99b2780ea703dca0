#include "gofer/fs/launch.h"

#include <errno.h>

#include "base/alloc.h"

int gofer_launch_send(int fd, const struct gofer_launch *launch)
{
	SCOPED_BUFFER struct buffer body = {0};
	buffer_add_u8(&body, launch->transport == WIRE_STREAM);
	buffer_add_u32(&body, (uint32_t)launch->sentry_session);
	buffer_add_u8(&body, launch->quiet);
	buffer_add_u64(&body, launch->grant_count);
	for (size_t i = 0; i < launch->grant_count; i++) {
		buffer_add_string(&body, launch->grants[i].path);
		buffer_add_u8(&body, launch->grants[i].writable);
	}
	return wire_send(fd, WIRE_SOCKET, WIRE_FIRST_OPERATION, &body, -1);
}

int gofer_launch_receive(int fd, struct wire_frame *frame, struct gofer_launch *out)
{
	int error = wire_receive(fd, frame, NULL);
	if (error)
		return error;
	struct cursor body = wire_body(frame);
	struct gofer_launch launch = {0};
	launch.transport = cursor_u8(&body) ? WIRE_STREAM : WIRE_SOCKET;
	launch.sentry_session = (pid_t)cursor_u32(&body);
	launch.quiet = cursor_u8(&body);
	launch.grant_count = cursor_u64(&body);
	if (launch.grant_count > GOFER_MAX_GRANTS)
		return -E2BIG;

	SCOPED_MEM struct gofer_grant *grants = mem_alloc_array(launch.grant_count, sizeof *grants);
	if (!grants)
		return -ENOMEM;
	for (size_t i = 0; i < launch.grant_count; i++) {
		grants[i].path = cursor_string(&body);
		grants[i].writable = cursor_u8(&body);
	}
	if (!cursor_finished(&body))
		return -EPROTO;
	launch.grants = TAKE(grants);
	*out = launch;
	return 0;
}
