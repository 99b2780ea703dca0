// Passing bytes over a Unix socket, and one descriptor along with them.
#pragma once

#include <sys/socket.h>

#include "base/macros.h"

union descriptor_message {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

// Makes `message` carry the descriptor. `control` must last until it is sent.
void attach_descriptor(struct msghdr *message, union descriptor_message *control, int descriptor);
// As recv, with a negative errno. A descriptor that came along replaces *descriptor, and is close-on-exec; if
// there was no room for it, an empty *descriptor becomes -EMFILE.
long read_with_descriptor(int fd, void *data, size_t size, int flags, int *descriptor);
// Unlike host_write_all, it raises no SIGPIPE if the other side has died.
MUST_CHECK int socket_send_all(int fd, const void *data, size_t size);
