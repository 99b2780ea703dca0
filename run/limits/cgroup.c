#include "run/limits/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "run/limits/kernel_text.h"
#include "run/limits/watchdog.h"

#define MOUNT_POINT "/sys/fs/cgroup"
#define NAME_PREFIX "sentryrun-"
#define CPU_PERIOD_MICROSECONDS 100000
// Our own threads and spare stubs count as tasks on the host.
#define HELPER_TASKS 1024
#define EMPTYING_MILLISECONDS 60000

static bool is_cgroup(const char *path)
{
	struct statfs filesystem;
	return statfs(path, &filesystem) == 0 && filesystem.f_type == CGROUP2_SUPER_MAGIC;
}

static char *find_delegated(const char *named)
{
	// The janitor, and a session, leave the current folder.
	char absolute[PATH_MAX];
	if (named && *named)
		return is_cgroup(named) && realpath(named, absolute) ? mem_strdup(absolute) : NULL;
	struct kernel_text own;
	if (!is_cgroup(MOUNT_POINT) || !kernel_text_read(AT_FDCWD, "/proc/self/cgroup", &own) ||
	    strncmp(own.text, "0::/", strlen("0::/")) != 0)
		return NULL;
	const char *path = own.text + strlen("0::");
	SCOPED_MEM char *parent = mem_printf(MOUNT_POINT "%.*s", (int)(strrchr(path, '/') - path), path);
	char mark = 0;
	bool is_delegated = parent && getxattr(parent, "user.delegate", &mark, 1) == 1 && mark == '1';
	return is_delegated && access(parent, W_OK) == 0 ? TAKE(parent) : NULL;
}

// What was left when a janitor was killed too. Linux refuses to remove one that holds a process.
static void remove_abandoned(const char *parent)
{
	DIR *entries = opendir(parent);
	if (!entries)
		return;
	for (const struct dirent *entry; (entry = readdir(entries));) {
		if (strncmp(entry->d_name, NAME_PREFIX, strlen(NAME_PREFIX)) != 0)
			continue;
		char *end;
		pid_t owner = (pid_t)strtol(entry->d_name + strlen(NAME_PREFIX), &end, 10);
		if (!*end && owner > 0 && (owner == getpid() || getsid(owner) < 0))
			unlinkat(dirfd(entries), entry->d_name, AT_REMOVEDIR);
	}
	closedir(entries);
}

static bool set_limit(const struct cgroup *cgroup, const char *file, uint64_t value)
{
	return (value == UNLIMITED ? kernel_text_write(cgroup->folder, file, "max")
				   : kernel_text_write(cgroup->folder, file, "%" PRIu64, value)) == 0;
}

bool cgroup_set_limits(struct cgroup *cgroup, const struct limits *limits)
{
	uint64_t cpus = limits->value[LIMIT_CPUS], tasks = limits->value[LIMIT_PROCESSES];
	cgroup->holds_cpus =
		cpus != UNLIMITED &&
		kernel_text_write(cgroup->folder, "cpu.max", "%" PRIu64 " %d",
				  cpus * (CPU_PERIOD_MICROSECONDS / ONE_CORE), CPU_PERIOD_MICROSECONDS) == 0;
	set_limit(cgroup, "pids.max", tasks == UNLIMITED ? UNLIMITED : tasks + HELPER_TASKS);
	if (limits->value[LIMIT_MEMORY] != UNLIMITED)
		set_limit(cgroup, "memory.swap.max", 0);
	set_limit(cgroup, "memory.oom.group", 1);
	return set_limit(cgroup, "memory.max", limits->value[LIMIT_MEMORY]);
}

// The janitor comes first, so that the cgroup is never there without it.
static int make_with_janitor(struct janitor *janitor, const char *path)
{
	struct chore chore = {.kind = CHORE_CGROUP};
	if (snprintf(chore.name, sizeof chore.name, "%s", path) >= PATH_MAX)
		return -ENAMETOOLONG;
	int error = janitor_start(janitor, &chore, -1);
	if (error == 0 && (error = (int)host_result(mkdir(path, 0755))) < 0)
		janitor_dismiss(janitor);
	return error;
}

// Gives why it could not, or NULL.
static const char *create_in(struct cgroup *cgroup, const char *parent, const struct limits *limits)
{
	remove_abandoned(parent);
	SCOPED_MEM char *path = mem_printf("%s/" NAME_PREFIX "%d", parent, getpid());
	int error = path ? make_with_janitor(&cgroup->janitor, path) : -ENOMEM;
	if (error < 0)
		return strerror(-error);
	cgroup->path = TAKE(path);
	cgroup->folder = open(cgroup->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (cgroup_set_limits(cgroup, limits))
		return NULL;
	cgroup_remove(cgroup);
	return "its cgroup.subtree_control lacks the memory controller";
}

int cgroup_create(struct cgroup *cgroup, const char *named, const struct limits *limits,
		  struct failure *failure)
{
	if (named && strcmp(named, CGROUP_NONE) == 0)
		return 0;
	SCOPED_MEM char *parent = find_delegated(named);
	const char *problem = parent ? create_in(cgroup, parent, limits) : "it is not a cgroup v2 folder";
	if (problem && named && *named)
		return refuse(failure, "cannot use SENTRYRUN_CGROUP=%s: %s", escaped(named).text, problem);
	return 0;
}

int cgroup_admit(const struct cgroup *cgroup, pid_t pid)
{
	return cgroup->path ? kernel_text_write(cgroup->folder, "cgroup.procs", "%d", pid) : 0;
}

bool cgroup_ran_out_of_memory(const struct cgroup *cgroup)
{
	struct kernel_text events;
	return cgroup->path && kernel_text_read(cgroup->folder, "memory.events", &events) &&
	       kernel_text_number(&events, "oom_kill ") > 0;
}

void cgroup_remove(struct cgroup *cgroup)
{
	if (!cgroup->path)
		return;
	host_close(&cgroup->folder);
	rmdir(cgroup->path);
	janitor_dismiss(&cgroup->janitor);
	mem_free(cgroup->path);
	*cgroup = (struct cgroup){0};
}

void cgroup_clear_up(const char *path)
{
	SCOPED_FD int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	SCOPED_FD int events = openat(folder, "cgroup.events", O_RDONLY | O_CLOEXEC);
	// Reading the file arms the next notice of a change.
	char text[256];
	while (pread(events, text, sizeof text, 0) > 0 && rmdir(path) < 0 && errno == EBUSY &&
	       poll(&(struct pollfd){events, POLLPRI, 0}, 1, EMPTYING_MILLISECONDS) > 0)
		continue;
}
