// What the Sentry may ask of the host. It can open no path, make no socket, run no program, and name no
// process but by pidfd. The exception is process_vm_*, which Landlock keeps inside the sandbox.
#include <asm/termbits.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>

#include "platform/lockdown/rules.h"

#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#endif

// clang-format off
FILTER_RULES(
	// Its own threads.
	ALLOW_THREADS,
	ALLOW_IF(sched_getaffinity, ARG_IS(0, 0)),
	ALLOW_IF(prctl, ARG_IS(0, PR_SET_TIMERSLACK)),
	ALLOW_IF(prlimit64, ARG_IS(0, 0), ARG_IS_NULL(2)),
	ALLOW(getrusage),

	// Waiting.
	ALLOW(epoll_create1),
	ALLOW(epoll_ctl),
	ALLOW(epoll_wait),
	ALLOW(eventfd2),
	ALLOW(timerfd_create),
	ALLOW(timerfd_settime),
	ALLOW(poll),
	ALLOW(ppoll),

	// Stubs.
	ALLOW_IF(ioctl, ARG_IS(1, SECCOMP_IOCTL_NOTIF_RECV)),
	ALLOW_IF(ioctl, ARG_IS(1, SECCOMP_IOCTL_NOTIF_SEND)),
	ALLOW_IF(ioctl, ARG_IS(1, SECCOMP_IOCTL_NOTIF_ID_VALID)),
	ALLOW_IF(ioctl, ARG_IS(1, SECCOMP_IOCTL_NOTIF_SET_FLAGS)),
	ALLOW(process_vm_readv),
	ALLOW(process_vm_writev),
	ALLOW(waitid),
	ALLOW(pidfd_send_signal),
	// Stubs are traced from birth, so it can attach to nothing.
	ALLOW_IF(ptrace, ARG_IS(0, PTRACE_CONT)),
	ALLOW_IF(ptrace, ARG_IS(0, PTRACE_SYSEMU)),
	ALLOW_IF(ptrace, ARG_IS(0, PTRACE_GETREGS)),
	ALLOW_IF(ptrace, ARG_IS(0, PTRACE_SETREGS)),
	ALLOW_IF(ptrace, ARG_IS(0, PTRACE_GETREGSET)),
	ALLOW_IF(ptrace, ARG_IS(0, PTRACE_SETREGSET)),
	ALLOW_IF(ptrace, ARG_IS(0, PTRACE_GETSIGINFO)),
	ALLOW_IF(ptrace, ARG_IS(0, PTRACE_GET_SYSCALL_INFO)),

	// Files that it was handed, and memory files.
	ALLOW_IF(memfd_create, ARG_LACKS(1, MFD_HUGETLB)),
	ALLOW_IF(close_range, ARG_IS(2, 0)),
	ALLOW(readv),
	ALLOW(writev),
	ALLOW(pread64),
	ALLOW(pwrite64),
	ALLOW(preadv),
	ALLOW(pwritev),
	ALLOW(preadv2),
	ALLOW(pwritev2),
	ALLOW(lseek),
	ALLOW(fstat),
	ALLOW(fstatfs),
	ALLOW(ftruncate),
	ALLOW(fallocate),
	ALLOW(fsync),
	ALLOW(fdatasync),
	ALLOW(fadvise64),
	ALLOW(flock),
	ALLOW_IF(fcntl, ARG_IS(1, F_DUPFD_CLOEXEC)),
	ALLOW_IF(fcntl, ARG_IS(1, F_GETFD)),
	ALLOW_IF(fcntl, ARG_IS(1, F_GETFL)),
	ALLOW_IF(fcntl, ARG_IS(1, F_GETPIPE_SZ)),
	ALLOW_IF(fcntl, ARG_IS(1, F_ADD_SEALS)),
	ALLOW_IF(fcntl, ARG_IS(1, F_GET_SEALS)),
	ALLOW_IF(fcntl, ARG_IS(1, F_OFD_GETLK)),
	ALLOW_IF(fcntl, ARG_IS(1, F_OFD_SETLK)),
	ALLOW_IF(ioctl, ARG_IS(1, FIONREAD)),

	// The caller's terminal, which only the supervisor changes.
	ALLOW_IF(ioctl, ARG_IS(1, TCGETS2)),
	ALLOW_IF(ioctl, ARG_IS(1, TIOCGWINSZ)),

	// Connected sockets to the gofers and the supervisor.
	ALLOW(recvfrom),
	ALLOW(recvmsg),
	ALLOW_IF(sendto, ARG_IS_NULL(4)),
	ALLOW(sendmsg),
	ALLOW(shutdown),
);
// clang-format on
