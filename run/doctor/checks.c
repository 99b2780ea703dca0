#include "run/doctor/checks.h"

#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "platform/lockdown/landlock.h"
#include "policy/variables.h"
#include "run/limits/cgroup.h"
#include "run/limits/host_size.h"
#include "run/limits/kernel_text.h"
#include "run/limits/watchdog.h"
#include "run/vm/plan.h"

#define OLDEST_MAJOR 5
#define OLDEST_MINOR 15
#define LANDLOCK_VERSION_WITH_SCOPES 6
#define ENOUGH_DESCRIPTORS 16384
#define OUR_PREFIX "sentryrun: "

PRINTF_LIKE(3, 4) static struct finding found(const char *name, enum health health, const char *format, ...)
{
	struct finding finding = {.name = name, .health = health};
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(finding.detail, sizeof finding.detail, format, arguments);
	va_end(arguments);
	return finding;
}

static struct finding at_a_cost(struct finding finding, const char *cost, const char *fix)
{
	finding.cost = finding.health == HEALTH_OK ? NULL : cost;
	finding.fix = finding.health == HEALTH_OK ? NULL : fix;
	return finding;
}

static struct finding check_kernel(void)
{
	struct utsname host = {0};
	uname(&host);
	char *rest;
	long major = strtol(host.release, &rest, 10), minor = *rest ? strtol(rest + 1, NULL, 10) : 0;
	bool is_new = major > OLDEST_MAJOR || (major == OLDEST_MAJOR && minor >= OLDEST_MINOR);
	return at_a_cost(found("kernel", is_new ? HEALTH_OK : HEALTH_MISSING, "Linux %s on %s", host.release,
			       host.machine),
			 "older kernels are not supported, and may lack what the sandbox rests on",
			 "use Linux 5.15 or later");
}

// Gives the wait status, or -1. What the sandbox says goes to `errors`.
static int run_empty_job(const char *flag, char *const *environment, int errors)
{
	char *arguments[] = {"sentryrun", (char *)flag, "--no-cwd", "--timeout=30s", "-q", "--", "/bin/sh",
			     "-c",        ":",          NULL};
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, errors, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
	pid_t child;
	int status = -1;
	if (posix_spawn(&child, "/proc/self/exe", &actions, NULL, arguments, environment) == 0)
		waitpid(child, &status, 0);
	posix_spawn_file_actions_destroy(&actions);
	return status;
}

static struct finding try_sandbox(const char *name, const char *flag, char *const *environment,
				  const char *success)
{
	SCOPED_FD int errors = memfd_create("errors", MFD_CLOEXEC);
	if (errors >= 0 && run_empty_job(flag, environment, errors) == 0)
		return found(name, HEALTH_OK, "%s", success);
	char said[400] = {0};
	if (errors < 0 || pread(errors, said, sizeof said - 1, 0) <= 0)
		return found(name, HEALTH_MISSING, "a sandbox could not be started");
	said[strcspn(said, "\n")] = '\0';
	size_t prefix = strncmp(said, OUR_PREFIX, strlen(OUR_PREFIX)) == 0 ? strlen(OUR_PREFIX) : 0;
	return found(name, HEALTH_MISSING, "%s", escaped(said + prefix).text);
}

static struct finding check_platform(const char *platform)
{
	char flag[32];
	snprintf(flag, sizeof flag, "--platform=%s", platform);
	return try_sandbox(platform, flag, (char *[]){NULL}, "a sandbox ran on this platform");
}

static struct finding check_guest(const struct caller *caller)
{
	struct vm_plan plan = {0};
	SCOPED_SETTINGS struct settings emulated = {.vm.is_emulated = true};
	struct failure failure;
	struct finding finding = vm_plan_find(&plan, &emulated, caller, &failure) < 0
					 ? found("vm", HEALTH_MISSING, "%s", failure.text)
					 : found("vm", HEALTH_OK, "%s would boot %s",
						 escaped(plan.monitor).text, escaped(plan.kernel).text);
	vm_plan_free(&plan);
	return at_a_cost(finding, "--vm is refused", NULL);
}

// Some hosts offer a device under which no guest boots.
static struct finding check_kvm(const struct caller *caller)
{
	return at_a_cost(
		try_sandbox("kvm", "--vm", caller->environment, "a sandbox ran in a virtual machine"),
		"--vm is refused, unless --vm-accel tcg emulates the machine, which is no boundary", NULL);
}

static struct finding check_landlock(void)
{
	static const char fix[] = "use Linux 6.12 or later, with landlock in its lsm= list";
	int version = landlock_version();
	if (version == 0)
		return at_a_cost(found("landlock", HEALTH_MISSING, "not offered"),
				 "a Sentry that is taken over could trace and read this user's other "
				 "processes, and only its "
				 "own checks hold the file gofer to the grants",
				 fix);
	return at_a_cost(
		found("landlock", version >= LANDLOCK_VERSION_WITH_SCOPES ? HEALTH_OK : HEALTH_MISSING,
		      "version %d", version),
		version < LANDLOCK_VERSION_WITH_RENAME
			? "with a write grant, only its own checks hold the file gofer to the grants"
			: "signals and abstract sockets are fenced by seccomp alone, not by Landlock too",
		fix);
}

static struct finding check_cgroup(const struct caller *caller, const struct limits *limits)
{
	struct cgroup cgroup = {0};
	struct failure failure = {"no cgroup v2 with the memory controller is delegated"};
	const char *named = variables_get(caller->environment, CGROUP_VARIABLE);
	if (cgroup_create(&cgroup, named, limits, &failure) < 0)
		return at_a_cost(found("cgroup", HEALTH_FAILED, "%s", failure.text),
				 "every launch is refused",
				 "unset " CGROUP_VARIABLE ", or name a cgroup that you may write to");
	struct finding finding = cgroup.path ? found("cgroup", HEALTH_OK, "sandboxes get one like %s",
						     escaped(cgroup.path).text)
					     : found("cgroup", HEALTH_MISSING, "%s", failure.text);
	cgroup_remove(&cgroup);
	return at_a_cost(
		finding,
		"memory is only sampled, so a job can pass its limit by tens of MiB, a hostile one by more",
		"set " CGROUP_VARIABLE " to a delegated cgroup");
}

static struct finding check_descriptors(void)
{
	struct rlimit files = {0};
	getrlimit(RLIMIT_NOFILE, &files);
	return at_a_cost(
		found("descriptors", files.rlim_max >= ENOUGH_DESCRIPTORS ? HEALTH_OK : HEALTH_MISSING,
		      "the hard limit is %" PRIu64, (uint64_t)files.rlim_max),
		"each thread, and each open or mapped host file, takes one, so a large job runs out early",
		"raise it with ulimit -Hn or LimitNOFILE=");
}

static struct finding check_tasks(const struct limits *limits)
{
	struct rlimit tasks = {0};
	struct kernel_text pids;
	getrlimit(RLIMIT_NPROC, &tasks);
	uint64_t most = tasks.rlim_cur;
	if (kernel_text_read(AT_FDCWD, "/proc/sys/kernel/pid_max", &pids))
		most = min_size(most, strtoull(pids.text, NULL, 10));
	return at_a_cost(found("tasks",
			       most >= 2 * limits->value[LIMIT_PROCESSES] ? HEALTH_OK : HEALTH_MISSING,
			       "this user may have %" PRIu64, most),
			 "one job's fork bomb could use up those that its neighbours need",
			 "lower --processes, or raise ulimit -u");
}

void doctor_examine(const struct caller *caller, struct finding findings[FINDING_COUNT])
{
	struct limits defaults = {0};
	limits_apply_defaults(&defaults, host_memory_bytes());
	struct finding seccomp = check_platform("seccomp"), ptrace = check_platform("ptrace");
	bool has_neither = seccomp.health != HEALTH_OK && ptrace.health != HEALTH_OK;
	if (has_neither)
		seccomp.health = ptrace.health = HEALTH_FAILED;
	const struct finding all[FINDING_COUNT] = {
		check_kernel(),
		at_a_cost(seccomp,
			  has_neither ? "no sandbox can run"
				      : "sandboxes use ptrace, which is several times slower",
			  NULL),
		at_a_cost(ptrace, has_neither ? "no sandbox can run" : "--platform ptrace is refused", NULL),
		check_landlock(),
		check_cgroup(caller, &defaults),
		check_guest(caller),
		check_kvm(caller),
		check_descriptors(),
		check_tasks(&defaults),
		found("size", HEALTH_OK, "%u cores; by default a sandbox may hold %s of memory",
		      host_core_count(), limit_text(&defaults, LIMIT_MEMORY).text),
	};
	memcpy(findings, all, sizeof all);
}
