#include "run/init/machine.h"

#include <fcntl.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"

// The kernel starts init with a hard limit of 4096. This one is systemd's.
#define MOST_DESCRIPTORS 524288

static const struct system_folder {
	const char *path, *type;
	const char *sign; // can be reached with `access` if the folder is fit for use already
	int access;
	bool is_needed;
} system_folders[] = {
	{"/dev", "devtmpfs", "/dev/urandom", F_OK, .is_needed = true},
	{"/proc", "proc", "/proc/self/exe", F_OK, .is_needed = true},
	{"/sys", "sysfs", "/sys/kernel", F_OK, .is_needed = false},
	{"/sys/fs/cgroup", "cgroup2", "/sys/fs/cgroup/cgroup.procs", F_OK, .is_needed = false},
	{"/tmp", "tmpfs", "/tmp", W_OK, .is_needed = false},
};

static int provide(const struct system_folder *folder)
{
	if (access(folder->sign, folder->access) == 0)
		return 0;
	// If this fails and matters, so does the mount.
	mkdir(folder->path, 0755);
	return (int)host_result(mount(folder->type, folder->path, folder->type, MS_NOSUID, NULL));
}

// The kernel gives init no stdio if the image lacks /dev/console, and never a controlling terminal.
static void take_console(void)
{
	setsid();
	for (int fd = 0; fd < 3; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/console", O_RDWR | O_NOCTTY) < 0)
			open("/dev/null", O_RDWR);
	ioctl(STDIN_FILENO, TIOCSCTTY, 0);
}

// For a policy that reaches or publishes a local port. A kernel with no IP has none.
static void raise_loopback(void)
{
	SCOPED_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = {.ifr_name = "lo"};
	if (fd < 0 || ioctl(fd, SIOCGIFFLAGS, &request) < 0)
		return;
	request.ifr_flags |= IFF_UP;
	if (ioctl(fd, SIOCSIFFLAGS, &request) < 0)
		log_error("cannot bring up the loopback: %s", strerror(errno));
}

int machine_prepare(struct failure *failure)
{
	int error = 0;
	for (size_t i = 0; error == 0 && i < ARRAY_SIZE(system_folders); i++) {
		const struct system_folder *folder = &system_folders[i];
		int result = provide(folder);
		if (result < 0 && folder->is_needed)
			error = refuse(failure, "cannot mount %s on %s: %s", folder->type, folder->path,
				       result == -ENODEV ? "the kernel was built without it"
							 : strerror(-result));
	}
	take_console();
	raise_loopback();
	struct rlimit files;
	if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_max < MOST_DESCRIPTORS)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_cur, MOST_DESCRIPTORS});
	return error;
}

void machine_stop(bool restarts)
{
	sync();
	// So that a disk needs no repair. It fails if a file is still open for writing.
	mount(NULL, "/", NULL, MS_REMOUNT | MS_RDONLY, NULL);
	tcdrain(STDERR_FILENO);
	reboot(restarts ? RB_AUTOBOOT : RB_POWER_OFF);
	give_up("cannot stop the machine: %s", strerror(errno));
}
