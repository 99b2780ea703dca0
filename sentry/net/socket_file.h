// The file that stands for a socket in a descriptor table.
#pragma once

#include "sentry/net/socket.h"

// Takes over the socket, and closes it on failure. Of `flags`, only SOCK_NONBLOCK counts.
MUST_CHECK int socket_file_create(struct socket *socket, struct task *task, int flags, struct file **out);
