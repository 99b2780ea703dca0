#include "gofer/wire/frame.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/host.h"
#include "base/passing.h"

int wire_connect(int ends[2])
{
	// A reader of a stream socket is also woken whenever its own bytes are consumed, which would add two
	// task switches to each call.
	return (int)host_result(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
}

static void skip_bytes(struct iovec *part, size_t *count)
{
	size_t step = min_size(part->iov_len, *count);
	if (step)
		part->iov_base = (char *)part->iov_base + step;
	part->iov_len -= step;
	*count -= step;
}

int wire_send(int fd, int32_t code, const struct buffer *body, int descriptor)
{
	if (body->failed)
		return -ENOMEM;
	if (body->length > WIRE_MAX_BODY)
		return -EMSGSIZE;

	struct wire_header header = {(uint32_t)body->length, code};
	struct iovec parts[] = {{&header, sizeof header}, {body->data, body->length}};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts)};
	union descriptor_message control;
	if (descriptor >= 0)
		attach_descriptor(&message, &control, descriptor);

	while (parts[0].iov_len || parts[1].iov_len) {
		long sent = host_result(sendmsg(fd, &message, MSG_NOSIGNAL));
		if (sent == -EINTR)
			continue;
		if (sent < 0)
			return (int)sent;
		size_t count = (size_t)sent;
		skip_bytes(&parts[0], &count);
		skip_bytes(&parts[1], &count);
		message.msg_controllen = 0;
	}
	return 0;
}

static int read_frame(int fd, struct wire_frame *frame, int *descriptor)
{
	size_t have = 0;
	while (have < sizeof frame->header || have < sizeof frame->header + frame->header.length) {
		char *room = (char *)frame + have;
		size_t size = sizeof *frame - have;
		long got = descriptor ? read_with_descriptor(fd, room, size, 0, descriptor)
				      : host_result(read(fd, room, size));
		if (got == -EINTR)
			continue;
		if (got == 0 || got == -ECONNRESET)
			return -EPIPE;
		if (got < 0)
			return (int)got;
		have += (size_t)got;
		if (have >= sizeof frame->header && frame->header.length > WIRE_MAX_BODY)
			return -EPROTO;
	}
	return have == sizeof frame->header + frame->header.length ? 0 : -EPROTO;
}

int wire_receive(int fd, struct wire_frame *frame, int *descriptor)
{
	if (descriptor)
		*descriptor = -1;
	int error = read_frame(fd, frame, descriptor);
	if (error && descriptor)
		host_close(descriptor);
	return error;
}
