#include "base/passing.h"

#include <errno.h>
#include <string.h>

#include "base/host.h"

void attach_descriptor(struct msghdr *message, union descriptor_message *control, int descriptor)
{
	memset(control, 0, sizeof *control);
	control->header.cmsg_len = CMSG_LEN(sizeof descriptor);
	control->header.cmsg_level = SOL_SOCKET;
	control->header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control->header), &descriptor, sizeof descriptor);
	message->msg_control = control;
	message->msg_controllen = sizeof *control;
}

long read_with_descriptor(int fd, void *data, size_t size, int flags, int *descriptor)
{
	union descriptor_message control;
	struct iovec part = {data, size};
	// The length leaves out the padding, in which the host would fit a second descriptor.
	struct msghdr message = {.msg_iov = &part,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = CMSG_LEN(sizeof(int))};
	long got = host_result(recvmsg(fd, &message, flags | MSG_CMSG_CLOEXEC));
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

int socket_send_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		long sent = host_result(send(fd, (const char *)data + done, size - done, MSG_NOSIGNAL));
		if (sent < 0 && sent != -EINTR)
			return (int)sent;
		done += (size_t)max_i64(sent, 0);
	}
	return 0;
}
