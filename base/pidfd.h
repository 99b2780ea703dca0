// Pidfds, which Linux has had for longer than glibc has named them.
#pragma once

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"

#if !__GLIBC_PREREQ(2, 36)
#define P_PIDFD ((idtype_t)3)
#endif

// A close-on-exec descriptor, or a negative errno.
MUST_CHECK static inline int host_pidfd_open(pid_t pid)
{
	return (int)host_result(syscall(SYS_pidfd_open, pid, 0));
}
