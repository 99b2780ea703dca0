#include "platform/vm/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "platform/lockdown/landlock.h"
#include "platform/lockdown/privileges.h"
#include "platform/vm/vmm.h"

#define MAX_GRANTS 24

struct grants {
	struct landlock_grant items[MAX_GRANTS];
	size_t count;
};

// What this host lacks is left out. The descriptors close with the execution.
static void grant(struct grants *grants, const char *folder, const char *name, enum landlock_access access)
{
	SCOPED_MEM char *path = mem_printf("%s%s", folder, name);
	int fd = path && grants->count < MAX_GRANTS ? open(path, O_PATH | O_CLOEXEC) : -1;
	if (fd >= 0)
		grants->items[grants->count++] = (struct landlock_grant){fd, access};
}

static int enter_domain(const char *program, const int *images, size_t image_count, bool uses_kvm)
{
	static const char *const system[] = {"/usr", "/lib", "/lib64", "/etc/ld.so.cache", "/nix/store"};
	static const char *const installed[] = {"/../lib", "/../lib64", "/../share/qemu"};
	struct grants grants = {0};
	SCOPED_MEM char *folder = mem_strndup(program, (size_t)(strrchr(program, '/') - program));
	if (!folder)
		return -ENOMEM;
	grant(&grants, program, "", LANDLOCK_EXECUTE);
	for (size_t i = 0; i < ARRAY_SIZE(system); i++)
		grant(&grants, system[i], "", LANDLOCK_EXECUTE);
	for (size_t i = 0; i < ARRAY_SIZE(installed); i++)
		grant(&grants, folder, installed[i], LANDLOCK_EXECUTE);
	grant(&grants, "/dev/urandom", "", LANDLOCK_READ);
	if (uses_kvm)
		grant(&grants, KVM_DEVICE, "", LANDLOCK_DEVICE);
	// Landlock neither restricts a memory file nor takes a rule for one. Only those tell their seals.
	for (size_t i = 0; i < image_count && grants.count < MAX_GRANTS; i++)
		if (fcntl(images[i], F_GET_SEALS) < 0 || !(fcntl(images[i], F_GET_SEALS) & F_SEAL_WRITE))
			grants.items[grants.count++] = (struct landlock_grant){images[i], LANDLOCK_READ};
	return landlock_enter(&(struct landlock_rules){.grants = grants.items, .grant_count = grants.count});
}

// Since it names the process, this filter is compiled here and not by the build. A monitor's needs change
// with its version and its libraries, so any other call fails as an unknown one would, and does not end it.
// clang-format off
static const char *const free_calls[] = {
	"execve", "arch_prctl", "set_tid_address", "set_robust_list", "rseq", "exit", "exit_group", "prctl", "seccomp",
	"brk", "mmap", "mprotect", "munmap", "mremap", "madvise", "msync", "mincore", "membarrier",
	"access", "faccessat", "faccessat2", "stat", "lstat", "fstat", "newfstatat", "statx",
	"statfs", "fstatfs", "readlink", "readlinkat", "getdents64", "getcwd",
	"read", "write", "readv", "writev", "pread64", "lseek", "close", "dup", "dup2", "dup3", "pipe", "pipe2",
	"recvmsg", "sendmsg", "recvfrom", "shutdown", "getsockname", "getpeername", "getsockopt",
	"poll", "ppoll", "select", "pselect6", "epoll_create1", "epoll_ctl", "epoll_wait", "epoll_pwait",
	"eventfd2", "signalfd4", "timerfd_create", "timerfd_settime", "futex", "sched_yield", "sched_getaffinity",
	"nanosleep", "clock_nanosleep", "clock_gettime", "clock_getres", "gettimeofday", "time", "restart_syscall",
	"rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "rt_sigpending", "rt_sigtimedwait", "sigaltstack",
	"getpid", "getppid", "gettid", "getuid", "geteuid", "getgid", "getegid", "getresuid", "getresgid", "getcpu",
	"getrandom", "uname", "sysinfo",
};
// clang-format on

static int allow_if(scmp_filter_ctx filter, int call, unsigned argument, uint32_t mask, uint32_t value)
{
	return seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1,
				SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, mask, value));
}

static int add_rules(scmp_filter_ctx filter, bool uses_kvm)
{
	// F_SETOWN would let it signal a stranger.
	static const int fcntls[] = {F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_DUPFD, F_DUPFD_CLOEXEC};
	static const int ioctls[] = {FIONBIO, FIOCLEX};
	int error = 0;
	for (size_t i = 0; error == 0 && i < ARRAY_SIZE(free_calls); i++)
		error = seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(free_calls[i]),
					 0);
	for (size_t i = 0; error == 0 && i < ARRAY_SIZE(fcntls); i++)
		error = allow_if(filter, SCMP_SYS(fcntl), 1, UINT32_MAX, (uint32_t)fcntls[i]);
	// Landlock may be missing, and its early versions let a file be emptied. KVM's device is opened to
	// write.
	uint32_t changing =
		O_CREAT | (O_TMPFILE & ~O_DIRECTORY) | O_TRUNC | O_WRONLY | (uses_kvm ? 0 : O_RDWR);
	if (error == 0)
		error = allow_if(filter, SCMP_SYS(open), 1, changing, 0);
	if (error == 0)
		error = allow_if(filter, SCMP_SYS(openat), 2, changing, 0);
	if (error == 0)
		error = allow_if(filter, SCMP_SYS(clone), 0, CLONE_THREAD, CLONE_THREAD);
	if (error == 0)
		error = allow_if(filter, SCMP_SYS(tgkill), 0, UINT32_MAX, (uint32_t)getpid());
	if (error == 0)
		error = allow_if(filter, SCMP_SYS(prlimit64), 0, UINT32_MAX, 0);
	for (size_t i = 0; error == 0 && i < ARRAY_SIZE(ioctls); i++)
		error = allow_if(filter, SCMP_SYS(ioctl), 1, UINT32_MAX, (uint32_t)ioctls[i]);
	if (error == 0 && uses_kvm)
		error = allow_if(filter, SCMP_SYS(ioctl), 1, _IOC_TYPEMASK << _IOC_TYPESHIFT,
				 KVMIO << _IOC_TYPESHIFT);
	return error;
}

static int install_filter(bool uses_kvm)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
	int error = filter ? add_rules(filter, uses_kvm) : -ENOMEM;
	if (error == 0)
		error = seccomp_load(filter);
	seccomp_release(filter);
	return error;
}

int vmm_confine(const char *program, const int *images, size_t image_count, bool uses_kvm)
{
	// A limit of 1 stops even piped dumps, but a hard limit of 0 cannot be raised to it.
	if (setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1}) < 0)
		setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	int error = privileges_drop(0);
	if (error == 0)
		error = enter_domain(program, images, image_count, uses_kvm);
	return error < 0 ? error : install_filter(uses_kvm);
}
