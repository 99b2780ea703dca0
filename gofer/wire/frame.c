#include "gofer/wire/frame.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/host.h"

union descriptor_message {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

int wire_connect(int ends[2])
{
	// A reader of a stream socket is also woken whenever its own bytes are consumed, which would add two
	// task switches to each call.
	return (int)host_result(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
}

static void attach_descriptor(struct msghdr *message, union descriptor_message *control, int descriptor)
{
	memset(control, 0, sizeof *control);
	control->header.cmsg_len = CMSG_LEN(sizeof descriptor);
	control->header.cmsg_level = SOL_SOCKET;
	control->header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control->header), &descriptor, sizeof descriptor);
	message->msg_control = control;
	message->msg_controllen = sizeof *control;
}

static void skip_bytes(struct iovec *part, size_t *count)
{
	size_t step = min_size(part->iov_len, *count);
	if (step)
		part->iov_base = (char *)part->iov_base + step;
	part->iov_len -= step;
	*count -= step;
}

int wire_send(int fd, enum wire_transport transport, int32_t code, const struct buffer *body, int descriptor)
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
		long sent = host_result(transport == WIRE_SOCKET ? sendmsg(fd, &message, MSG_NOSIGNAL)
								 : writev(fd, parts, ARRAY_SIZE(parts)));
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

static long read_with_descriptor(int fd, void *data, size_t size, int *descriptor)
{
	union descriptor_message control;
	struct iovec part = {data, size};
	// The length leaves out the padding, in which the host would fit a second descriptor.
	struct msghdr message = {.msg_iov = &part,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = CMSG_LEN(sizeof(int))};
	long got = host_result(recvmsg(fd, &message, MSG_CMSG_CLOEXEC));
	if (got < 0)
		return got;
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == CMSG_LEN(sizeof(int))) {
		host_close(descriptor);
		memcpy(descriptor, CMSG_DATA(header), sizeof *descriptor);
	} else if ((message.msg_flags & MSG_CTRUNC) && *descriptor < 0) {
		*descriptor = -EMFILE;
	}
	return got;
}

static int read_frame(int fd, struct wire_frame *frame, int *descriptor)
{
	size_t have = 0;
	while (have < sizeof frame->header || have < sizeof frame->header + frame->header.length) {
		char *room = (char *)frame + have;
		size_t size = sizeof *frame - have;
		long got = descriptor ? read_with_descriptor(fd, room, size, descriptor)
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
