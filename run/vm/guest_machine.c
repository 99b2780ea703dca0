#include "run/vm/guest_machine.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/log.h"
#include "platform/vm/image.h"
#include "run/limits/kernel_text.h"

#define CGROUPS "/cgroup"
#define MAX_DESCRIPTORS (1 << 20)
#define PORT_PAUSE_MICROSECONDS 1000
// Counted in pauses, since the clock goes on while the host runs something else.
#define PORT_TRIES 5000

static void mount_new(const char *type, const char *at, const char *option)
{
	mkdir(at, 0755);
	if (mount(type, at, type, MS_NOSUID | MS_NOEXEC, NULL) < 0)
		give_up("its kernel cannot mount %s: %s; it needs %s", type, strerror(errno), option);
}

// Checking a signature takes longer than loading, and proves nothing here: the module came with this program.
// So the mark of a signed one is left off, unless the kernel insists.
static long insert_module(int fd)
{
	static const char mark[] = "~Module signature appended~\n";
	off_t size = lseek(fd, 0, SEEK_END), unmarked = size - (off_t)strlen(mark);
	char *bytes = unmarked > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0)
				   : MAP_FAILED;
	bool is_loaded = false;
	if (bytes != MAP_FAILED) {
		is_loaded = memcmp(bytes + unmarked, mark, strlen(mark)) == 0 &&
			    syscall(SYS_init_module, bytes, unmarked, "") == 0;
		munmap(bytes, (size_t)size);
	}
	return is_loaded ? 0 : syscall(SYS_finit_module, fd, "", 0);
}

// One that is built into the kernel has no file.
static int load_module(size_t index)
{
	char name[32];
	snprintf(name, sizeof name, "/" GUEST_MODULE_FORMAT, index);
	SCOPED_FD int fd = open(name, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && insert_module(fd) < 0 ? host_error() : 0;
}

// Which needs which differs between kernels, so those that fail are tried again.
static void load_modules(void)
{
	bool is_loaded[GUEST_MODULE_COUNT] = {0};
	int error = -1;
	for (size_t round = 0; error < 0 && round < GUEST_MODULE_COUNT; round++) {
		error = 0;
		for (size_t i = 0; i < GUEST_MODULE_COUNT; i++) {
			int result = is_loaded[i] ? 0 : load_module(i);
			is_loaded[i] = result == 0;
			error = (int)min_i64(error, result);
		}
	}
	if (error < 0)
		give_up("its kernel refuses the virtio modules of its own release: %s", strerror(-error));
}

// The sandbox's own limits hold it, not those that the kernel derives from a small machine.
static void lift_limits(void)
{
	static const int unlimited[] = {RLIMIT_NPROC, RLIMIT_SIGPENDING, RLIMIT_CORE};
	for (size_t i = 0; i < ARRAY_SIZE(unlimited); i++)
		setrlimit(unlimited[i], &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){MAX_DESCRIPTORS, MAX_DESCRIPTORS});
	kernel_text_write(AT_FDCWD, "/proc/sys/vm/overcommit_memory", "1");
	kernel_text_write(AT_FDCWD, "/proc/sys/fs/file-max", "%d", MAX_DESCRIPTORS);
	kernel_text_write(AT_FDCWD, "/proc/sys/kernel/threads-max", "%d", MAX_DESCRIPTORS);
}

static void prepare_limits(void)
{
	mount_new("proc", "/proc", "CONFIG_PROC_FS");
	mount_new("cgroup2", CGROUPS, "CONFIG_CGROUPS");
	if (kernel_text_write(AT_FDCWD, CGROUPS "/cgroup.subtree_control", "+memory") < 0)
		give_up("its kernel cannot limit memory; it needs CONFIG_MEMCG");
	mkdir(GUEST_CGROUP, 0755);
	lift_limits();
}

// The drivers come first, since their ports appear only after an exchange with the host.
void guest_machine_prepare(void)
{
	mount_new("devtmpfs", "/dev", "CONFIG_DEVTMPFS");
	load_modules();
	prepare_limits();
	kernel_text_write(AT_FDCWD, "/proc/sys/kernel/modules_disabled", "1");
}

// Until the host is known to be there, a read would find the end.
int guest_machine_open_port(enum machine_port port)
{
	char path[32];
	snprintf(path, sizeof path, "/dev/vport0p%d", port);
	struct pollfd state = {.fd = -1};
	for (int i = 0; i < PORT_TRIES; i++) {
		if (state.fd < 0)
			state.fd = open(path, O_RDWR | O_CLOEXEC);
		if (state.fd >= 0 && poll(&state, 1, 0) == 0)
			return state.fd;
		usleep(PORT_PAUSE_MICROSECONDS);
	}
	give_up("its kernel finds no virtio port; it needs CONFIG_ACPI, CONFIG_VIRTIO_MMIO and "
		"CONFIG_VIRTIO_CONSOLE, built in or under /lib/modules");
}
