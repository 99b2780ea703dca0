// /proc, /sys and /dev agree with what the syscalls say.
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/guest/stream_checks.h"

#define PAGE ((size_t)4096)

static const char *program;

// Overwritten by the next call.
__attribute__((format(printf, 1, 2))) static const char *formatted(const char *format, ...)
{
	static char text[PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	return text;
}

static const char *link_target(const char *path)
{
	static char target[PATH_MAX];
	ssize_t length = readlink(path, target, sizeof(target) - 1);
	assert_true(length > 0);
	target[length] = '\0';
	return target;
}

static long number_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);
	assert_non_null(found);
	return strtol(found + strlen(label), NULL, 10);
}

static int count_names(const char *path, const char *wanted)
{
	DIR *folder = opendir(path);
	assert_non_null(folder);
	int count = 0;
	for (const struct dirent *entry; (entry = readdir(folder));)
		count += wanted ? strcmp(entry->d_name, wanted) == 0 : entry->d_name[0] != '.';
	closedir(folder);
	return count;
}

static void the_links_lead_to_this_process(void **state)
{
	char expected[PATH_MAX];
	assert_string_equal(link_target("/proc/self"), formatted("%d", getpid()));
	assert_string_equal(link_target("/proc/thread-self"), formatted("%d/task/%d", getpid(), gettid()));
	assert_string_equal(link_target("/proc/self/exe"), realpath(program, expected));
	assert_string_equal(link_target("/proc/self/cwd"), getcwd(expected, sizeof(expected)));
	assert_string_equal(file_text("/proc/self/cmdline"), program);
	assert_fails(access(formatted("/proc/0%d", getpid()), F_OK), ENOENT);
}

static void stat_and_status_describe_the_process(void **state)
{
	prctl(PR_SET_NAME, "a) b");
	const char *text = file_text("/proc/self/stat");
	const char *start = formatted("%d (a) b) R %d %d %d ", getpid(), getppid(), getpgrp(), getsid(0));
	assert_memory_equal(text, start, strlen(start));
	int fields = 2;
	for (const char *at = strrchr(text, ')'); *at; at++)
		fields += *at == ' ';
	assert_int_equal(fields, 52);

	text = file_text("/proc/self/status");
	assert_int_equal(number_after(text, "\nUid:"), getuid());
	assert_int_equal(number_after(text, "\nThreads:"), 1);
	assert_true(number_after(text, "\nVmRSS:") > 0);
	assert_true(number_after(text, "\nVmSize:") >= number_after(text, "\nVmRSS:"));
}

static void a_process_is_listed_until_it_is_reaped(void **state)
{
	pid_t child = fork_child();
	if (!child)
		_exit(3);
	assert_int_equal(waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
	assert_non_null(strstr(file_text("/proc/%d/stat", child), ") Z "));
	assert_int_equal(count_names("/proc", formatted("%d", child)), 1);
	assert_string_equal(file_text("/proc/%d/cmdline", child), "");
	int fd = open(formatted("/proc/%d/status", child), O_RDONLY);
	assert_int_equal(outcome_of(child), 3);
	char byte;
	assert_fails(read(fd, &byte, 1), ESRCH);
	assert_fails(access(formatted("/proc/%d", child), F_OK), ENOENT);
}

static void a_file_is_made_anew_when_it_is_rewound(void **state)
{
	int fd = open("/proc/self/comm", O_RDONLY);
	prctl(PR_SET_NAME, "before");
	expect_read(fd, "before\n");
	prctl(PR_SET_NAME, "after");
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	expect_read(fd, "after\n");
}

static void *read_to_the_end(void *fd)
{
	expect_read(*(int *)fd, "");
	return NULL;
}

static void threads_are_listed_and_can_be_named(void **state)
{
	int ends[2];
	pthread_t thread;
	char name[16];
	struct stat status;
	assert_int_equal(pipe(ends), 0);
	assert_int_equal(pthread_create(&thread, NULL, read_to_the_end, ends), 0);
	assert_int_equal(count_names("/proc/self/task", NULL), 2);
	assert_int_equal(stat("/proc/self/task", &status), 0);
	assert_int_equal(status.st_nlink, 4);
	assert_int_equal(pthread_setname_np(thread, "worker"), 0);
	assert_int_equal(pthread_getname_np(thread, name, sizeof(name)), 0);
	assert_string_equal(name, "worker");
	close(ends[1]);
	pthread_join(thread, NULL);
}

static void a_descriptor_opens_again_even_without_a_name(void **state)
{
	char name[] = "/tmp/proc-test-XXXXXX";
	int fd = mkstemp(name);
	write_text(fd, "content");
	unlink(name);
	const char *target = link_target(formatted("/proc/self/fd/%d", fd));
	assert_string_equal(target, formatted("%s (deleted)", name));
	assert_string_equal(file_text("/dev/fd/%d", fd), "content");
	assert_int_equal(number_after(file_text("/proc/self/fdinfo/%d", fd), "pos:"), 7);
	assert_int_equal(count_names("/proc/self/fd", formatted("%d", fd)), 1);
	close(fd);
	assert_fails(access(formatted("/proc/self/fd/%d", fd), F_OK), ENOENT);
}

static void maps_show_a_mapping_and_mem_reaches_it(void **state)
{
	char *area = mmap(NULL, 3 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *page = area + PAGE;
	assert_int_equal(mprotect(page, PAGE, PROT_READ | PROT_WRITE), 0);
	const char *line = formatted("\n%lx-%lx rw-p 00000000 00:00 0 \n", (long)page, (long)(page + PAGE));
	assert_non_null(strstr(file_text("/proc/self/maps"), line));
	assert_non_null(strstr(file_text("/proc/self/maps"), " [stack]\n"));

	int fd = open("/proc/self/mem", O_RDWR);
	assert_int_equal(pwrite(fd, "seen", 5, (off_t)page), 5);
	assert_string_equal(page, "seen");
	assert_int_equal(number_after(strstr(file_text("/proc/self/smaps"), line), "\nRss:"), 4);
	assert_fails(pread(fd, page, 1, 8), EIO);

	uint64_t entries[2];
	off_t offset = (off_t)((uintptr_t)area / PAGE * sizeof(*entries));
	assert_int_equal(pread(open("/proc/self/pagemap", O_RDONLY), entries, sizeof(entries), offset),
			 sizeof(entries));
	assert_true(entries[0] >> 63 == 0 && entries[1] >> 63 == 1);
}

static void the_machine_is_the_same_everywhere(void **state)
{
	struct sysinfo info;
	struct utsname names;
	assert_int_equal(sysinfo(&info), 0);
	assert_int_equal(uname(&names), 0);
	assert_int_equal(number_after(file_text("/proc/meminfo"), "MemTotal:"), info.totalram / 1024);
	assert_string_equal(file_text("/proc/sys/kernel/osrelease"), formatted("%s\n", names.release));

	int last = get_nprocs() - 1;
	assert_non_null(strstr(file_text("/proc/stat"), formatted("\ncpu%d ", last)));
	assert_int_equal(count_names("/sys/devices/system/cpu", formatted("cpu%d", last)), 1);
	const char *processors = file_text("/proc/cpuinfo");
	assert_non_null(strstr(processors, " sse2 "));
	assert_int_equal(strstr(processors, " avx2 ") != NULL, __builtin_cpu_supports("avx2") != 0);
	assert_non_null(strstr(file_text("/proc/mounts"), " /proc proc "));
}

static void the_memory_devices_work(void **state)
{
	char first[32] = "x", second[32] = "";
	struct stat status;
	int null = open("/dev/null", O_RDWR | O_TRUNC), full = open("/dev/full", O_RDWR);
	write_text(null, "gone");
	expect_read(null, "");
	assert_int_equal(fstat(null, &status), 0);
	assert_int_equal(status.st_rdev, makedev(1, 3));
	assert_fails(write(full, "x", 1), ENOSPC);
	assert_int_equal(read(open("/dev/zero", O_RDONLY), first, sizeof(first)), sizeof(first));
	assert_memory_equal(first, second, sizeof(first));
	assert_int_equal(read(open("/dev/urandom", O_RDONLY), first, sizeof(first)), sizeof(first));
	assert_memory_not_equal(first, second, sizeof(first));
}

static void io_counts_what_children_wrote_too(void **state)
{
	long before = number_after(file_text("/proc/self/io"), "wchar:");
	int sink = open("/dev/null", O_WRONLY);
	pid_t child = fork_child();
	assert_int_equal(write(sink, "seven..", 7), 7);
	if (child == 0)
		_exit(0);
	assert_int_equal(outcome_of(child), 0);
	assert_int_equal(number_after(file_text("/proc/self/io"), "wchar:"), before + 14);
}

static void the_rollup_counts_touched_memory(void **state)
{
	const size_t size = 2048 * PAGE;
	long before = number_after(file_text("/proc/self/smaps_rollup"), "Anonymous:");
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memset(memory, 1, size);
	const char *rollup = file_text("/proc/self/smaps_rollup");
	assert_non_null(strstr(rollup, "[rollup]\nRss:"));
	assert_true(number_after(rollup, "Anonymous:") >= before + (long)(size / 1024));
	munmap(memory, size);
}

static void assert_lock_listed(int fd, const char *kind, pid_t pid, const char *range)
{
	struct stat status;
	assert_int_equal(fstat(fd, &status), 0);
	const char *line = formatted(": %s %d %02x:%02x:%lu %s\n", kind, pid, major(status.st_dev),
				     minor(status.st_dev), status.st_ino, range);
	assert_non_null(strstr(file_text("/proc/locks"), line));
}

static void locks_of_each_kind_are_listed(void **state)
{
	int fd = memfd_create("locked", 0);
	assert_int_equal(fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = 2, .l_len = 3}), 0);
	assert_int_equal(fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK, .l_start = 9}), 0);
	assert_int_equal(flock(fd, LOCK_EX), 0);
	assert_lock_listed(fd, "POSIX  ADVISORY  WRITE", getpid(), "2 4");
	assert_lock_listed(fd, "OFDLCK ADVISORY  READ", -1, "9 EOF");
	assert_lock_listed(fd, "FLOCK  ADVISORY  WRITE", getpid(), "0 EOF");
	close(fd);
	assert_null(strstr(file_text("/proc/locks"), formatted("WRITE %d ", getpid())));
}

static void mounts_and_settings_can_be_watched(void **state)
{
	int epoll = epoll_create1(0);
	struct epoll_event event = {.events = EPOLLPRI};
	const char *const paths[] = {"/proc/mounts", "/proc/self/mountinfo", "/proc/sys/kernel/hostname",
				     "/proc/meminfo"};
	for (size_t i = 0; i < sizeof(paths) / sizeof(*paths); i++)
		assert_fails(epoll_ctl(epoll, EPOLL_CTL_ADD, open(paths[i], O_RDONLY), &event), 0);
	assert_fails(epoll_ctl(epoll, EPOLL_CTL_ADD, open("/proc/self/stat", O_RDONLY), &event), EPERM);
}

int main(int count, char **arguments)
{
	program = arguments[0];
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_links_lead_to_this_process),
		cmocka_unit_test(stat_and_status_describe_the_process),
		cmocka_unit_test(a_process_is_listed_until_it_is_reaped),
		cmocka_unit_test(a_file_is_made_anew_when_it_is_rewound),
		cmocka_unit_test(threads_are_listed_and_can_be_named),
		cmocka_unit_test(a_descriptor_opens_again_even_without_a_name),
		cmocka_unit_test(maps_show_a_mapping_and_mem_reaches_it),
		cmocka_unit_test(io_counts_what_children_wrote_too),
		cmocka_unit_test(the_rollup_counts_touched_memory),
		cmocka_unit_test(locks_of_each_kind_are_listed),
		cmocka_unit_test(mounts_and_settings_can_be_watched),
		cmocka_unit_test(the_machine_is_the_same_everywhere),
		cmocka_unit_test(the_memory_devices_work),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
