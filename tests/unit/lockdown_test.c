// Guard S2: a child takes on a real filter or domain and tries what it must not, on targets that this test
// made.
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/sched.h>
#include <netinet/in.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/host.h"
#include "platform/lockdown/filter.h"
#include "platform/lockdown/landlock.h"
#include "platform/lockdown/privileges.h"
#include "platform/lockdown/sentry.h"
#include "tests/unit/confined_child.h"

#define CANARY "canary"
#define CANARY_MODE 0600
#define CANARY_TIME 1000000

extern const struct filter sentry_filter, file_gofer_filter, net_filter;

struct attempt {
	const char *name;
	long number;
	long arguments[5];
};

// A process outside every domain, which waits to be killed.
static pid_t bystander;
static int canary_fd;

static int set_up(void **state)
{
	canary_fd = open(CANARY, O_RDWR | O_CREAT, CANARY_MODE);
	const struct timespec times[] = {{CANARY_TIME, 0}, {CANARY_TIME, 0}};
	if (canary_fd < 0 || futimens(canary_fd, times) < 0)
		return -1;
	int ready[2];
	if (pipe(ready) < 0)
		return -1;
	bystander = fork();
	if (bystander == 0) {
		// With capabilities it would be out of reach for that reason alone.
		if (privileges_drop(0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
		    write(ready[1], "", 1) == 1)
			pause();
		_exit(1);
	}
	char byte;
	close(ready[1]);
	return bystander > 0 && read(ready[0], &byte, 1) == 1 ? 0 : -1;
}

static int tear_down(void **state)
{
	if (bystander > 0 && kill(bystander, SIGKILL) == 0)
		waitpid(bystander, NULL, 0);
	return unlink(CANARY);
}

static void assert_targets_untouched(void)
{
	struct stat status;
	assert_int_equal(stat(CANARY, &status), 0);
	assert_int_equal(status.st_mode & ALLPERMS, CANARY_MODE);
	assert_int_equal(status.st_mtime, CANARY_TIME);
	assert_int_equal(waitpid(bystander, NULL, WNOHANG | WUNTRACED), 0);
}

// ---- Filters.

static const struct filter *filter_under_test;

// Gives the errno of the call, or 0.
static int make_call(const void *argument)
{
	const struct attempt *attempt = argument;
	const long *with = attempt->arguments;
	return syscall(attempt->number, with[0], with[1], with[2], with[3], with[4], 0) < 0 ? errno : 0;
}

static int make_call_under_filter(const void *attempt)
{
	enter_filter(filter_under_test);
	return make_call(attempt);
}

// clang-format off
#define ATTEMPT(call, ...) {#call, SYS_##call, {__VA_ARGS__}}
// clang-format on

// Where a library or a sanitizer tries these, a filter fails them and lets the process live.
static bool is_probed_by_libraries(long number)
{
	return number == SYS_open || number == SYS_openat || number == SYS_newfstatat;
}

static void assert_forbidden(const struct attempt *attempts, size_t count)
{
	for (const struct attempt *attempt = attempts; attempt < attempts + count; attempt++) {
		struct outcome outcome = in_child(make_call_under_filter, attempt);
		if (outcome.status == EACCES && is_probed_by_libraries(attempt->number))
			continue;
		char expected[64];
		snprintf(expected, sizeof expected, "made a forbidden host call: %s ", attempt->name);
		assert_reported(&outcome, expected);
	}
	assert_targets_untouched();
}

static void assert_cannot_leave_its_process(const struct filter *filter)
{
	char *const no_words[] = {NULL};
	const struct attempt attempts[] = {
		ATTEMPT(execve, (long)"/bin/true", (long)no_words, (long)no_words),
		ATTEMPT(execveat, AT_FDCWD, (long)"/bin/true", (long)no_words, (long)no_words),
		ATTEMPT(fork, 0),
		ATTEMPT(clone, SIGCHLD),
		ATTEMPT(unshare, CLONE_NEWUSER),
		ATTEMPT(setsid, 0),
		ATTEMPT(setpgid, 0, 0),
		ATTEMPT(kill, bystander, SIGKILL),
		ATTEMPT(tkill, bystander, SIGKILL),
		ATTEMPT(tgkill, bystander, bystander, SIGKILL),
		ATTEMPT(pidfd_open, bystander),
		ATTEMPT(ptrace, PTRACE_ATTACH, bystander),
		ATTEMPT(ptrace, PTRACE_SEIZE, bystander),
		ATTEMPT(futex, (long)&bystander, FUTEX_TRYLOCK_PI),
		ATTEMPT(fcntl, canary_fd, F_SETOWN, bystander),
		ATTEMPT(prlimit64, bystander, RLIMIT_NOFILE),
		ATTEMPT(sched_setaffinity, bystander),
		ATTEMPT(ioctl, canary_fd, TIOCSTI),
		ATTEMPT(ioctl, canary_fd, TIOCSTI | 1L << 32),
		ATTEMPT(mmap, 0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, canary_fd),
		ATTEMPT(io_uring_setup, 0),
		ATTEMPT(socket, AF_UNIX, SOCK_STREAM),
		ATTEMPT(fchown, canary_fd, -1, -1),
	};
	filter_under_test = filter;
	assert_forbidden(attempts, ARRAY_SIZE(attempts));
}

static void assert_cannot_change_files(const struct filter *filter)
{
	const struct attempt attempts[] = {
		ATTEMPT(openat, AT_FDCWD, (long)CANARY, O_WRONLY | O_TRUNC),
		ATTEMPT(creat, (long)CANARY),
		ATTEMPT(unlink, (long)CANARY),
		ATTEMPT(chmod, (long)CANARY, 0666),
		ATTEMPT(fchmod, canary_fd, 0666),
		ATTEMPT(utimensat, canary_fd),
		ATTEMPT(fsetxattr, canary_fd, (long)"user.x", (long)"x", 1),
	};
	filter_under_test = filter;
	assert_forbidden(attempts, ARRAY_SIZE(attempts));
}

static void sentry_cannot_leave_its_process(void **state)
{
	assert_cannot_leave_its_process(&sentry_filter);
}

static void sentry_cannot_change_files(void **state)
{
	assert_cannot_change_files(&sentry_filter);
}

static void sentry_cannot_open_or_connect(void **state)
{
	struct stat status;
	const struct attempt attempts[] = {
		ATTEMPT(open, (long)CANARY, O_RDONLY),
		ATTEMPT(openat, AT_FDCWD, (long)CANARY, O_PATH),
		ATTEMPT(openat2, AT_FDCWD, (long)CANARY),
		ATTEMPT(newfstatat, AT_FDCWD, (long)CANARY, (long)&status, AT_EMPTY_PATH),
		ATTEMPT(statx, AT_FDCWD, (long)CANARY),
		ATTEMPT(socket, AF_INET, SOCK_STREAM),
		ATTEMPT(socketpair, AF_UNIX, SOCK_DGRAM),
		ATTEMPT(connect, canary_fd),
		ATTEMPT(getsockopt, canary_fd),
		ATTEMPT(fcntl, canary_fd, F_SETFL, 0),
	};
	filter_under_test = &sentry_filter;
	assert_forbidden(attempts, ARRAY_SIZE(attempts));
}

static void file_gofer_cannot_leave_its_process(void **state)
{
	assert_cannot_leave_its_process(&file_gofer_filter);
}

static void file_gofer_makes_only_plain_files(void **state)
{
	const struct attempt attempts[] = {
		ATTEMPT(mknodat, AT_FDCWD, (long)"made", S_IFIFO | 0600),
		ATTEMPT(openat, AT_FDCWD, (long)"made", O_WRONLY | O_CREAT, S_ISUID | 0700),
		ATTEMPT(fchmodat, AT_FDCWD, (long)CANARY, S_ISUID | CANARY_MODE),
		ATTEMPT(fchownat, AT_FDCWD, (long)CANARY, -1, -1),
		ATTEMPT(renameat2, AT_FDCWD, (long)CANARY, AT_FDCWD, (long)"made", RENAME_WHITEOUT),
		ATTEMPT(socket, AF_INET, SOCK_STREAM),
		ATTEMPT(connect, canary_fd),
		ATTEMPT(process_vm_readv, bystander),
	};
	filter_under_test = &file_gofer_filter;
	assert_forbidden(attempts, ARRAY_SIZE(attempts));
	assert_int_equal(access("made", F_OK), -1);
	const struct attempt allowed = ATTEMPT(fchmodat, AT_FDCWD, (long)CANARY, CANARY_MODE);
	assert_int_equal(in_child(make_call_under_filter, &allowed).status, 0);
}

// Before its third version, Landlock does not look at this call.
static void file_gofer_cannot_truncate_by_name(void **state)
{
	const struct attempt attempt = ATTEMPT(truncate, (long)CANARY, 0);
	filter_under_test = &file_gofer_filter;
	assert_forbidden(&attempt, 1);
	int opened = memfd_create("opened", 0);
	const struct attempt allowed = ATTEMPT(ftruncate, opened, 1);
	assert_int_equal(in_child(make_call_under_filter, &allowed).status, 0);
	assert_int_equal(lseek(opened, 0, SEEK_END), 1);
	close(opened);
}

static void net_gofer_cannot_leave_its_process(void **state)
{
	assert_cannot_leave_its_process(&net_filter);
}

static void net_gofer_cannot_change_files(void **state)
{
	assert_cannot_change_files(&net_filter);
}

static void net_gofer_makes_only_outbound_sockets(void **state)
{
	const struct attempt attempts[] = {
		ATTEMPT(socket, AF_PACKET, SOCK_RAW),
		ATTEMPT(socket, AF_INET, SOCK_RAW, IPPROTO_ICMP),
		ATTEMPT(socket, AF_INET, SOCK_DGRAM, IPPROTO_ICMP),
		ATTEMPT(socketpair, AF_UNIX, SOCK_DGRAM),
		ATTEMPT(bind, canary_fd, 0, sizeof(struct sockaddr_in)),
		ATTEMPT(listen, canary_fd),
		ATTEMPT(process_vm_readv, bystander),
	};
	filter_under_test = &net_filter;
	assert_forbidden(attempts, ARRAY_SIZE(attempts));
	const struct attempt allowed = ATTEMPT(socket, AF_INET, SOCK_STREAM | SOCK_CLOEXEC);
	assert_int_equal(in_child(make_call_under_filter, &allowed).status, 0);
}

static void *use_memory_file(void *unused)
{
	struct stat status;
	int fd = memfd_create("test", 0);
	return fd >= 0 && pwrite(fd, "x", 1, 4) == 1 && fstat(fd, &status) == 0 && status.st_size == 5
		       ? "done"
		       : NULL;
}

static int work_on_a_thread(const void *unused)
{
	enter_filter(filter_under_test);
	pthread_t thread;
	void *result = NULL;
	return pthread_create(&thread, NULL, use_memory_file, NULL) || pthread_join(thread, &result) ||
	       !result;
}

static void sentry_can_start_threads_and_use_memory_files(void **state)
{
	filter_under_test = &sentry_filter;
	struct outcome outcome = in_child(work_on_a_thread, NULL);
	assert_string_equal(outcome.report, "");
	assert_int_equal(outcome.status, 0);
}

static int compare_bytes(const void *a, const void *b)
{
	return *(const char *)a - *(const char *)b;
}

static int sort_a_long_list(const void *unused)
{
	static char bytes[4096] = {1};
	enter_filter(filter_under_test);
	qsort(bytes, sizeof bytes, 1, compare_bytes);
	return bytes[0];
}

static void every_process_can_sort(void **state)
{
	const struct filter *filters[] = {&sentry_filter, &file_gofer_filter, &net_filter};
	for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
		filter_under_test = filters[i];
		assert_int_equal(in_child(sort_a_long_list, NULL).status, 0);
	}
}

// ---- Landlock.

static int make_call_without_privileges(const void *attempt)
{
	return privileges_drop(0) ? EXIT_FAILURE : make_call(attempt);
}

static int make_call_in_sentry_domain(const void *attempt)
{
	return sentry_enter_domain() < 0 ? EXIT_FAILURE : make_call(attempt);
}

static void assert_domain_refuses(int since_version, const struct attempt *attempt, int error)
{
	if (landlock_version() < since_version)
		skip();
	assert_int_equal(in_child(make_call_in_sentry_domain, attempt).status, error);
}

static void domain_refuses_paths(void **state)
{
	const struct attempt attempt = ATTEMPT(open, (long)CANARY, O_RDONLY);
	assert_int_equal(in_child(make_call_without_privileges, &attempt).status, 0);
	assert_domain_refuses(1, &attempt, EACCES);
}

static void domain_refuses_other_processes_memory(void **state)
{
	int word;
	struct iovec local = {&word, sizeof word}, remote = {&canary_fd, sizeof word};
	const struct attempt read = ATTEMPT(process_vm_readv, bystander, (long)&local, 1, (long)&remote, 1);
	const struct attempt trace = ATTEMPT(ptrace, PTRACE_SEIZE, bystander);
	assert_domain_refuses(1, &read, EPERM);
	assert_domain_refuses(1, &trace, EPERM);
	// Yama, where it is on, refuses a sibling too.
	if (access("/proc/sys/kernel/yama", F_OK) < 0)
		assert_int_equal(in_child(make_call_without_privileges, &read).status, 0);
}

static void domain_refuses_signals(void **state)
{
	const struct attempt attempt = ATTEMPT(kill, bystander, 0);
	assert_int_equal(in_child(make_call_without_privileges, &attempt).status, 0);
	assert_domain_refuses(6, &attempt, EPERM);
}

static void domain_refuses_tcp(void **state)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t size = sizeof address;
	SCOPED_FD int listener = socket(AF_INET, SOCK_STREAM, 0);
	SCOPED_FD int client = socket(AF_INET, SOCK_STREAM, 0);
	assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
	assert_int_equal(listen(listener, 1), 0);
	assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &size), 0);

	const struct attempt attempt = ATTEMPT(connect, client, (long)&address, size);
	assert_domain_refuses(4, &attempt, EACCES);
	assert_int_equal(in_child(make_call_without_privileges, &attempt).status, 0);
}

static int open_canary_for_writing(const void *access)
{
	struct landlock_grant grant = {open(".", O_PATH), *(const enum landlock_access *)access};
	if (privileges_drop(0) ||
	    landlock_enter(&(struct landlock_rules){.grants = &grant, .grant_count = 1}) < 0)
		return EXIT_FAILURE;
	if (open(CANARY, O_RDONLY) < 0 || open("/", O_RDONLY) >= 0)
		return EXIT_FAILURE;
	return open(CANARY, O_WRONLY) < 0 ? errno : 0;
}

static void grants_give_only_their_access(void **state)
{
	if (landlock_version() == 0)
		skip();
	assert_int_equal(in_child(open_canary_for_writing, &(enum landlock_access){LANDLOCK_READ}).status,
			 EACCES);
	assert_int_equal(in_child(open_canary_for_writing, &(enum landlock_access){LANDLOCK_WRITE}).status,
			 0);
}

static int open_closed_file(const void *unused)
{
	if (privileges_drop(0) || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1 ||
	    mknod("closed", S_IFREG, 0) < 0)
		return EXIT_FAILURE;
	int error = open("closed", O_RDONLY) < 0 ? errno : 0;
	return unlink("closed") < 0 ? EXIT_FAILURE : error;
}

static void root_loses_its_capabilities(void **state)
{
	assert_int_equal(in_child(open_closed_file, NULL).status, EACCES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sentry_cannot_leave_its_process),
		cmocka_unit_test(sentry_cannot_change_files),
		cmocka_unit_test(sentry_cannot_open_or_connect),
		cmocka_unit_test(sentry_can_start_threads_and_use_memory_files),
		cmocka_unit_test(file_gofer_cannot_leave_its_process),
		cmocka_unit_test(file_gofer_makes_only_plain_files),
		cmocka_unit_test(file_gofer_cannot_truncate_by_name),
		cmocka_unit_test(net_gofer_cannot_leave_its_process),
		cmocka_unit_test(net_gofer_cannot_change_files),
		cmocka_unit_test(net_gofer_makes_only_outbound_sockets),
		cmocka_unit_test(every_process_can_sort),
		cmocka_unit_test(domain_refuses_paths),
		cmocka_unit_test(domain_refuses_other_processes_memory),
		cmocka_unit_test(domain_refuses_signals),
		cmocka_unit_test(domain_refuses_tcp),
		cmocka_unit_test(grants_give_only_their_access),
		cmocka_unit_test(root_loses_its_capabilities),
	};
	return cmocka_run_group_tests(tests, set_up, tear_down);
}
