// /proc/config.gz: which optional parts of Linux the Sentry has, for programs that look before they try.
#include "sentry/fs/proc/tables.h"

#define HAS(option) "CONFIG_" #option "=y\n"
#define LACKS(option) "# CONFIG_" #option " is not set\n"

// clang-format off
static const char options[] =
	HAS(64BIT) HAS(SMP) HAS(MMU) HAS(MULTIUSER) HAS(BINFMT_ELF) HAS(BINFMT_SCRIPT)
	HAS(FUTEX) HAS(FUTEX_PI) HAS(MEMBARRIER) HAS(CROSS_MEMORY_ATTACH) HAS(ADVISE_SYSCALLS)
	HAS(EPOLL) HAS(EVENTFD) HAS(SIGNALFD) HAS(TIMERFD) HAS(POSIX_TIMERS) HAS(HIGH_RES_TIMERS)
	HAS(SYSVIPC) HAS(POSIX_MQUEUE) HAS(SHMEM) HAS(MEMFD_CREATE) HAS(SECCOMP) HAS(SECCOMP_FILTER)
	HAS(FILE_LOCKING) HAS(DNOTIFY) HAS(INOTIFY_USER) HAS(PROC_FS) HAS(SYSFS) HAS(TMPFS) HAS(UNIX98_PTYS)
	HAS(NET) HAS(UNIX) HAS(INET) HAS(IPV6) HAS(AIO)
	LACKS(NAMESPACES) LACKS(USER_NS) LACKS(PID_NS) LACKS(NET_NS) LACKS(CGROUPS) LACKS(MODULES)
	LACKS(IO_URING) LACKS(BPF_SYSCALL) LACKS(PERF_EVENTS) LACKS(USERFAULTFD) LACKS(RSEQ)
	LACKS(KEYS) LACKS(SECURITY) LACKS(FANOTIFY) LACKS(FHANDLE) LACKS(QUOTA) LACKS(BSD_PROCESS_ACCT)
	LACKS(NUMA) LACKS(SWAP) LACKS(HUGETLBFS) LACKS(SECRETMEM) LACKS(IA32_EMULATION) LACKS(LEGACY_TIOCSTI);
// clang-format on

static uint32_t gzip_checksum(const char *bytes, size_t size)
{
	const uint32_t polynomial = 0xedb88320;
	uint32_t sum = UINT32_MAX;
	for (size_t i = 0; i < size; i++) {
		sum ^= (uint8_t)bytes[i];
		for (int bit = 0; bit < 8; bit++)
			sum = sum >> 1 ^ (sum & 1 ? polynomial : 0);
	}
	return ~sum;
}

// One block that is stored, not compressed, so that the Sentry need not load a library for it.
int proc_show_config(const struct query *query, struct buffer *out)
{
	static const uint8_t header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3};
	const uint8_t last_stored_block = 1;
	const uint16_t size = sizeof(options) - 1;
	buffer_add(out, header, sizeof(header));
	buffer_add_u8(out, last_stored_block);
	buffer_add_u16(out, size);
	buffer_add_u16(out, (uint16_t)~size);
	buffer_add(out, options, size);
	buffer_add_u32(out, gzip_checksum(options, size));
	buffer_add_u32(out, size);
	return 0;
}
