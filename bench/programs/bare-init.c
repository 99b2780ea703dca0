// Init of the guest that bench/bare_guest.py boots. It runs the words that follow "run:" or "share:", with
// the console as stdin and stdout, and resets the machine. A failure adds a line to the output.
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "common.h"

#define MAX_KNOWN_FILES 12000

static void mount_at(const char *at, const char *source, const char *type, unsigned long flags)
{
	mkdir(at, 0755);
	MUST(mount(source, at, type, flags, NULL) == 0);
}

static void load_modules(void)
{
	for (int i = 0;; i++) {
		char name[32];
		snprintf(name, sizeof name, "/module%d", i);
		int fd = open(name, O_RDONLY | O_CLOEXEC);
		if (fd < 0)
			return;
		MUST(syscall(SYS_finit_module, fd, "", 0) == 0);
	}
}

// The host's server holds a descriptor for each of its files that this kernel remembers.
static _Noreturn void forget_files(void)
{
	int counts = open("/proc/sys/fs/inode-nr", O_RDONLY),
	    drop = open("/proc/sys/vm/drop_caches", O_WRONLY);
	for (;; sleep(1)) {
		char text[64] = "";
		MUST(pread(counts, text, sizeof text - 1, 0) > 0);
		if (strtol(text, NULL, 10) > MAX_KNOWN_FILES)
			MUST(pwrite(drop, "2", 1, 0) == 1);
	}
}

static void mount_shared_folders(void)
{
	mount_at("/host", "host", "virtiofs", MS_RDONLY);
	mount_at("/usr", "/host/usr", "", MS_BIND);
	mount_at("/etc", "/host/etc", "", MS_BIND);
	mount_at("/dev", "dev", "devtmpfs", 0);
	mount_at("/tmp", "tmp", "tmpfs", 0);
	MUST(symlink("usr/bin", "/bin") == 0 && symlink("usr/lib", "/lib") == 0);
	MUST(symlink("usr/lib64", "/lib64") == 0 && symlink("/proc/self/fd", "/dev/fd") == 0);
	MUST(chdir("/tmp") == 0);
	if (fork() == 0)
		forget_files();
}

// Only the command's own bytes may reach it.
static void quieten_console(void)
{
	mount_at("/proc", "proc", "proc", 0);
	MUST(write(open("/proc/sys/kernel/printk", O_WRONLY | O_CLOEXEC), "0", 1) == 1);
	struct termios modes;
	MUST(tcgetattr(STDOUT_FILENO, &modes) == 0);
	modes.c_oflag = 0;
	modes.c_lflag = ICANON;
	MUST(tcsetattr(STDOUT_FILENO, TCSANOW, &modes) == 0);
}

static int run(char **command)
{
	MUST(setenv("PATH", "/usr/bin:/usr/local/bin", 1) == 0 && setenv("TERM", "dumb", 1) == 0);
	pid_t child = fork();
	if (child == 0) {
		execvp(command[0], command);
		_exit(127);
	}
	int status = -1;
	MUST(child > 0 && waitpid(child, &status, 0) == child);
	return status;
}

int main(int argc, char **argv)
{
	MUST(getpid() == 1);
	// The kernel puts those of its own arguments first that it does not know.
	int mark = 1;
	while (mark < argc && strcmp(argv[mark], "run:") != 0 && strcmp(argv[mark], "share:") != 0)
		mark++;
	MUST(mark + 1 < argc);
	quieten_console();
	load_modules();
	if (strcmp(argv[mark], "share:") == 0)
		mount_shared_folders();
	int status = run(argv + mark + 1);
	if (status)
		dprintf(STDOUT_FILENO, "wait status %d\n", status);
	tcdrain(STDOUT_FILENO);
	return reboot(RB_AUTOBOOT);
}
