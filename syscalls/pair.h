// The end of pipe and socketpair.
#pragma once

#include "sentry/vfs/file.h"
#include "syscalls/syscall.h"

// Gives each file a descriptor and writes the two numbers to `result`, or else leaves neither open.
MUST_CHECK int install_pair(struct task *task, struct file *first, struct file *second, bool close_on_exec,
			    struct uaddr result);
