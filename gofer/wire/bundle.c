#include "gofer/wire/bundle.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"

union bundle_message {
	struct cmsghdr header;
	char space[CMSG_SPACE(WIRE_MAX_BUNDLE * sizeof(int))];
};

int wire_send_bundle(int fd, int32_t code, const struct buffer *body, const struct wire_bundle *bundle)
{
	if (body->failed || body->length > WIRE_MAX_BODY)
		return body->failed ? -ENOMEM : -EMSGSIZE;
	size_t size = bundle->count * sizeof(int);
	union bundle_message control = {.space = {0}};
	control.header.cmsg_len = CMSG_LEN(size);
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), bundle->fds, size);

	struct wire_header header = {(uint32_t)body->length, code};
	struct iovec parts[] = {{&header, sizeof header}, {body->data, body->length}};
	struct msghdr message = {.msg_iov = parts,
				 .msg_iovlen = ARRAY_SIZE(parts),
				 .msg_control = &control,
				 .msg_controllen = CMSG_SPACE(size)};
	long sent;
	while ((sent = host_result(sendmsg(fd, &message, MSG_NOSIGNAL))) == -EINTR)
		continue;
	return sent < 0 ? (int)sent : 0;
}

int wire_receive_bundle(int fd, struct wire_frame *frame, struct wire_bundle *bundle)
{
	union bundle_message control;
	struct iovec part = {frame, sizeof *frame};
	struct msghdr message = {
		.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
	long got;
	while ((got = host_result(recvmsg(fd, &message, MSG_CMSG_CLOEXEC))) == -EINTR)
		continue;
	if (got <= 0)
		return got == 0 || got == -ECONNRESET ? -EPIPE : (int)got;
	const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	if (header && header->cmsg_type == SCM_RIGHTS) {
		bundle->count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(bundle->fds, CMSG_DATA(header), bundle->count * sizeof(int));
	}
	return (size_t)got >= sizeof frame->header &&
			       (size_t)got - sizeof frame->header == frame->header.length
		       ? 0
		       : -EPROTO;
}

// Descriptors that were opened together mostly have numbers in a row, and one call closes those.
void wire_bundle_release(struct wire_bundle *bundle)
{
	int *fds = bundle->fds;
	for (size_t first = 0, end; first < bundle->count; first = end) {
		for (end = first + 1; end < bundle->count && fds[first] >= 0 && fds[end] == fds[end - 1] + 1;)
			end++;
		if (end - first == 1 || close_range((unsigned)fds[first], (unsigned)fds[end - 1], 0) != 0)
			for (size_t i = first; i < end; i++)
				host_close(&fds[i]);
	}
	bundle->count = 0;
}
