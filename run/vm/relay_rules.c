// What sr-vm may ask of the host once the monitor has started. It can open no path, reach no socket but those
// that it is handed, run no program, and name no process.
#include <asm/termbits.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "platform/lockdown/rules.h"

// clang-format off
FILTER_RULES(
	ALLOW_THREADS,
	ALLOW(epoll_create1),
	ALLOW(epoll_ctl),
	ALLOW(epoll_wait),
	ALLOW(poll),

	// Connected sockets. Unlike a datagram pair, this one cannot be pointed at another socket.
	ALLOW_IF(socketpair, ARG_IS(0, AF_UNIX), ARG_IS(1, SOCK_SEQPACKET | SOCK_CLOEXEC)),
	ALLOW_IF(getsockopt, ARG_IS(1, SOL_SOCKET), ARG_IS(2, SO_TYPE)),
	ALLOW_IF(fcntl, ARG_IS(1, F_DUPFD_CLOEXEC)),
	ALLOW(recvfrom),
	ALLOW(recvmsg),
	ALLOW_IF(sendto, ARG_IS_NULL(4)),
	ALLOW(sendmsg),
	ALLOW(shutdown),

	// The caller's stdin, stdout and stderr.
	ALLOW(preadv2),
	ALLOW(pwritev2),
	ALLOW(lseek),
	ALLOW(fstat),
	ALLOW(ftruncate),
	ALLOW(fsync),
	ALLOW(fdatasync),
	ALLOW_IF(fcntl, ARG_IS(1, F_GETFL)),
	ALLOW_IF(fcntl, ARG_IS(1, F_GETPIPE_SZ)),
	ALLOW_IF(ioctl, ARG_IS(1, FIONREAD)),
	ALLOW_IF(ioctl, ARG_IS(1, TCGETS2)),
	ALLOW_IF(ioctl, ARG_IS(1, TIOCGWINSZ)),
);
// clang-format on
