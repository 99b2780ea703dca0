// Makes and uses N of something, prints how long that took, and holds them all until stdin ends.
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/programs/common.h"

static int started[2], finish[2];

static double load_files(long count)
{
	double start = now();
	char name[32];
	for (long i = 0; i < count; i++) {
		snprintf(name, sizeof name, "file%ld", i);
		int fd = open(name, O_CREAT | O_EXCL | O_WRONLY, 0600);
		MUST(write(fd, name, sizeof name) == sizeof name && close(fd) == 0);
	}
	for (long i = 0; i < count; i++) {
		snprintf(name, sizeof name, "file%ld", i);
		MUST(stat(name, &(struct stat){0}) == 0);
	}
	return now() - start;
}

static double load_descriptors(long count)
{
	struct rlimit limit;
	MUST(getrlimit(RLIMIT_NOFILE, &limit) == 0);
	limit.rlim_cur = limit.rlim_max;
	MUST(setrlimit(RLIMIT_NOFILE, &limit) == 0);
	double start = now();
	for (long i = 0; i < count; i += 2)
		MUST(pipe((int[2]){0}) == 0);
	return now() - start;
}

static void *report_and_wait(void *unused)
{
	char byte = 0;
	MUST(write(started[1], &byte, 1) == 1 && read(finish[0], &byte, 1) == 0);
	return NULL;
}

static void await_report(void)
{
	char byte;
	MUST(read(started[0], &byte, 1) == 1);
}

static double load_threads(long count)
{
	double start = now();
	for (long i = 0; i < count; i++) {
		MUST(pthread_create(&(pthread_t){0}, NULL, report_and_wait, NULL) == 0);
		await_report();
	}
	return now() - start;
}

static double load_processes(long count)
{
	double start = now();
	for (long i = 0; i < count; i++) {
		pid_t child = fork();
		MUST(child >= 0);
		if (child == 0) {
			close(finish[1]);
			report_and_wait(NULL);
			_exit(0);
		}
		await_report();
	}
	return now() - start;
}

// Neighbours differ in protection, so that they do not merge.
static double load_mappings(long count)
{
	double start = now();
	for (long i = 0; i < count; i++)
		MUST(mmap(NULL, 4096, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
		     MAP_FAILED);
	return now() - start;
}

int main(int argc, char **argv)
{
	static const struct load loads[] = {
		{"files", load_files},         {"descriptors", load_descriptors}, {"threads", load_threads},
		{"processes", load_processes}, {"mappings", load_mappings},
	};
	MUST(pipe(started) == 0 && pipe(finish) == 0);
	int status = run_load(loads, sizeof loads / sizeof loads[0], argc, argv);
	while (status == 0 && getchar() != EOF)
		continue;
	close(finish[1]);
	while (wait(NULL) > 0)
		continue;
	return status;
}
