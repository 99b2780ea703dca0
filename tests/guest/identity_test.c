// Credentials, limits, scheduling and a task's settings. Each test holds for root and for an ordinary user.
#include <grp.h>
#include <linux/capability.h>
#include <linux/kcmp.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "tests/guest/scenario.h"

#define SOMEONE 54321

static uint32_t effective_capabilities(void)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct data[2];
	CHECK(syscall(SYS_capget, &header, data) == 0);
	return data[0].effective;
}

static void drop_root(void)
{
	if (getuid() == 0)
		CHECK(setgid(SOMEONE) == 0 && setuid(SOMEONE) == 0);
}

static void capabilities_follow_the_effective_uid(void)
{
	if (getuid() != 0) {
		CHECK_FAILS(seteuid(SOMEONE), EPERM);
		return;
	}
	CHECK(seteuid(SOMEONE) == 0 && effective_capabilities() == 0 && prctl(PR_GET_DUMPABLE) == 0);
	CHECK(seteuid(0) == 0 && effective_capabilities() & 1U << CAP_SETUID);
	gid_t groups[] = {30, 10, 20};
	CHECK(setgroups(3, groups) == 0 && getgroups(3, groups) == 3 && groups[0] == 10 && groups[2] == 30);
	CHECK_FAILS(getgroups(2, groups), EINVAL);

	drop_root();
	CHECK_FAILS(kill(getppid(), 0), EPERM);
}

static void privilege_is_not_regained(void)
{
	drop_root();
	CHECK(effective_capabilities() == 0);
	CHECK_FAILS(setuid(0), EPERM);
	CHECK_FAILS(setresgid(-1, 0, -1), EPERM);
	CHECK_FAILS(setgroups(0, NULL), EPERM);
	CHECK_FAILS(prctl(PR_CAPBSET_DROP, CAP_KILL), EPERM);
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct data[2] = {{.permitted = 1U << CAP_KILL}};
	CHECK_FAILS(syscall(SYS_capset, &header, data), EPERM);
}

static void check_open_file_limit(void)
{
	struct rlimit limit;
	CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur == 20 && limit.rlim_max == 30);
}

static void hard_limits_only_go_down_and_are_inherited(void)
{
	drop_root();
	CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 30}) == 0);
	CHECK_FAILS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 31}), EPERM);
	CHECK_FAILS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){31, 30}), EINVAL);
	CHECK_FAILS(syscall(SYS_getrlimit, RLIM_NLIMITS, &(struct rlimit){0}), EINVAL);
	CHECK(outcome_of(child_running(check_open_file_limit)) == 0);
}

static void process_limit_stops_fork(void)
{
	drop_root();
	CHECK(setrlimit(RLIMIT_NPROC, &(struct rlimit){1, 1}) == 0);
	CHECK_FAILS(fork(), EAGAIN);
}

static void ordinary_user_only_lowers_its_priority(void)
{
	drop_root();
	CHECK(setrlimit(RLIMIT_NICE, &(struct rlimit){0, 0}) == 0);
	CHECK(setrlimit(RLIMIT_RTPRIO, &(struct rlimit){0, 0}) == 0);
	CHECK(setpriority(PRIO_PROCESS, 0, 100) == 0 && getpriority(PRIO_PROCESS, 0) == 19);
	CHECK_FAILS(setpriority(PRIO_PROCESS, 0, 18), EACCES);
	CHECK_FAILS(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}), EPERM);
	CHECK_FAILS(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){1}), EINVAL);
	CHECK(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}) == 0);
	CHECK(sched_getscheduler(0) == SCHED_BATCH);
}

static void affinity_is_kept(void)
{
	unsigned cpu, later;
	cpu_set_t wanted, found;
	CPU_ZERO(&wanted);
	CHECK_FAILS(sched_setaffinity(0, sizeof wanted, &wanted), EINVAL);
	CHECK(syscall(SYS_getcpu, &cpu, NULL, NULL) == 0);
	CPU_SET(cpu, &wanted);
	CHECK(sched_setaffinity(0, sizeof wanted, &wanted) == 0);
	CHECK(sched_getaffinity(0, sizeof found, &found) == 0 && CPU_EQUAL(&wanted, &found));
	CHECK(syscall(SYS_getcpu, &later, NULL, NULL) == 0 && later == cpu);
}

static void long_name_is_cut(void)
{
	char name[16];
	CHECK(prctl(PR_SET_NAME, "a name that is too long") == 0 && prctl(PR_GET_NAME, name) == 0);
	CHECK(strcmp(name, "a name that is ") == 0);
	CHECK_FAILS(prctl(PR_SET_NAME, 1), EFAULT);
}

static void private_barrier_needs_registering(void)
{
	CHECK_FAILS(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0), EPERM);
	CHECK(syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0);
	CHECK(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0);
}

static void kcmp_tells_descriptions_apart(void)
{
	int ends[2];
	pid_t self = getpid();
	CHECK(pipe(ends) == 0);
	CHECK(syscall(SYS_kcmp, self, self, KCMP_FILE, ends[0], dup(ends[0])) == 0);
	CHECK(syscall(SYS_kcmp, self, self, KCMP_FILE, ends[0], ends[1]) > 0);
}

static void getrandom_fills_a_large_buffer(void)
{
	static uint64_t words[20000];
	CHECK(getrandom(words, sizeof words, 0) == sizeof words);
	CHECK(words[0] != words[2048] && words[19999] != 0);
	CHECK_FAILS(syscall(SYS_getrandom, 1, 8, 0), EFAULT);
	CHECK_FAILS(getrandom(words, 8, 0x100), EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(capabilities_follow_the_effective_uid),
		SCENARIO(privilege_is_not_regained),
		SCENARIO(hard_limits_only_go_down_and_are_inherited),
		SCENARIO(process_limit_stops_fork),
		SCENARIO(ordinary_user_only_lowers_its_priority),
		SCENARIO(affinity_is_kept),
		SCENARIO(long_name_is_cut),
		SCENARIO(private_barrier_needs_registering),
		SCENARIO(kcmp_tells_descriptions_apart),
		SCENARIO(getrandom_fills_a_large_buffer),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
