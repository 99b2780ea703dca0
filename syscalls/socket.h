// What the handlers of the socket calls share.
#pragma once

#include "sentry/net/socket.h"
#include "syscalls/syscall.h"

// A reference to the file of a socket descriptor: 0, -EBADF or -ENOTSOCK.
MUST_CHECK int socket_file_get(struct task *task, int fd, struct file **out);
MUST_CHECK int socket_name_from_user(struct task *task, struct uaddr from, int length,
				     struct socket_name *out);
// Copies as much as the int at `length` allows, and puts the whole length there.
MUST_CHECK int socket_name_to_user(struct task *task, const struct socket_name *name, struct uaddr to,
				   struct uaddr length);
