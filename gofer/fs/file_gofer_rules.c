// What the file gofer may ask of the host. It can make no FIFO or device, change no owner, run no program,
// signal nobody and reach no network. No filter can see the mode that openat2 gives a new file.
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "platform/lockdown/rules.h"

// clang-format off
FILTER_RULES(
	// Channels.
	ALLOW_THREADS,
	ALLOW_IF(socketpair, ARG_IS(0, AF_UNIX), ARG_IS(1, SOCK_SEQPACKET | SOCK_CLOEXEC)),
	ALLOW(sendmsg),
	ALLOW(close_range),
	ALLOW_IF(memfd_create, ARG_IS(1, MFD_CLOEXEC | MFD_ALLOW_SEALING)),
	ALLOW_IF(fcntl, ARG_IS(1, F_ADD_SEALS)),

	// Looking.
	ALLOW(openat2),
	ALLOW_IF(openat, ARG_LACKS(2, O_CREAT | (O_TMPFILE & ~O_DIRECTORY))),
	ALLOW(statx),
	ALLOW(fstatfs),
	ALLOW(readlinkat),
	ALLOW(getdents64),
	ALLOW_IF(memfd_create, ARG_IS(1, MFD_CLOEXEC)),
	ALLOW(getxattr),
	ALLOW(listxattr),
	ALLOW(inotify_init1),
	ALLOW(inotify_add_watch),
	ALLOW(inotify_rm_watch),

	// Changing.
	ALLOW(mkdirat),
	ALLOW(symlinkat),
	ALLOW(linkat),
	ALLOW(unlinkat),
	ALLOW(renameat),
	ALLOW_IF(renameat2, ARG_WITHIN(4, RENAME_NOREPLACE | RENAME_EXCHANGE)),
	ALLOW_IF(fchmodat, ARG_LACKS(2, S_ISUID)),
	ALLOW(utimensat),
	ALLOW(setxattr),
	ALLOW(removexattr),
	ALLOW(copy_file_range),
	ALLOW(sendfile),

	// Open files.
	ALLOW(fstat),
	ALLOW(pread64),
	ALLOW(pwrite64),
	ALLOW(pwritev2),
	ALLOW(lseek),
	ALLOW(ftruncate),
	ALLOW(fallocate),
	ALLOW(fsync),
	ALLOW(fdatasync),
	ALLOW(flock),
	ALLOW_IF(fcntl, ARG_IS(1, F_DUPFD_CLOEXEC)),
	ALLOW_IF(fcntl, ARG_IS(1, F_OFD_GETLK)),
	ALLOW_IF(fcntl, ARG_IS(1, F_OFD_SETLK)),

	// Measuring stubs: the CPU clock of a process is negative.
	ALLOW(getpgid),
	ALLOW_IF(clock_gettime, ARG_HAS(0, 0x80000000)),
);
// clang-format on
