// Hostile but bounded jobs: `glutton KIND COUNT` takes one resource until it is refused or has COUNT of it,
// and prints how many it got and the errno that stopped it.
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MIB (1L << 20)
#define HOG_MIB 16
#define LINGER_SECONDS 20

static char block[64 * 1024];

static char *fill(long mib, int flags)
{
	char *memory = mmap(NULL, mib * MIB, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
	return memory == MAP_FAILED ? NULL : memset(memory, 1, mib * MIB);
}

static int take_process(void)
{
	pid_t child = fork();
	if (child == 0)
		_exit((int)sleep(LINGER_SECONDS));
	return child;
}

static void *linger(void *unused)
{
	sleep(LINGER_SECONDS);
	return NULL;
}

static int take_thread(void)
{
	errno = pthread_create(&(pthread_t){0}, NULL, linger, NULL);
	return -errno;
}

// Waits until the child has done `work`, and leaves it alive.
static int in_lasting_child(int (*work)(void))
{
	int ends[2];
	if (pipe(ends) < 0)
		return -1;
	pid_t child = fork();
	if (child == 0) {
		int error = work() < 0 ? errno : 0;
		if (write(ends[1], &error, sizeof error) > 0)
			close(ends[1]);
		_exit((int)sleep(LINGER_SECONDS));
	}
	int error = errno;
	close(ends[1]);
	if (child > 0 && read(ends[0], &error, sizeof error) <= 0)
		error = EPIPE;
	close(ends[0]);
	errno = error;
	return -error;
}

static int take_private_memory(void)
{
	return fill(HOG_MIB, MAP_PRIVATE) ? 0 : -1;
}

static int take_memory_in_child(void)
{
	return in_lasting_child(take_private_memory);
}

// The pages stay allocated, though no process has them resident.
static int take_hidden_memory(void)
{
	char *memory = fill(1, MAP_SHARED);
	return memory ? madvise(memory, MIB, MADV_DONTNEED) : -1;
}

static int take_memory_file(void)
{
	int fd = memfd_create("hoard", 0);
	return fd < 0 ? fd : fallocate(fd, 0, 0, MIB);
}

static int take_descriptor(void)
{
	return open("/dev/null", O_RDONLY);
}

static int take_ten_descriptors(void)
{
	for (int i = 0; i < 10; i++)
		if (take_descriptor() < 0)
			return -1;
	return 0;
}

static int take_descriptors_in_child(void)
{
	return in_lasting_child(take_ten_descriptors);
}

static int take_mapping(void)
{
	static int protection;
	protection ^= PROT_READ;
	return mmap(NULL, 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED ? -1 : 0;
}

// Each takes one of the Sentry's descriptors on the host.
static int take_shared_mapping(void)
{
	return mmap(NULL, 4096, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0) == MAP_FAILED ? -1 : 0;
}

static int fill_up(int fd)
{
	while (write(fd, block, sizeof block) > 0)
		continue;
	return errno == EAGAIN ? 0 : -1;
}

static int take_full_pipe(void)
{
	int ends[2];
	return pipe2(ends, O_NONBLOCK) < 0 ? -1 : fill_up(ends[1]);
}

static int take_full_socket(void)
{
	int ends[2];
	return socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) < 0 ? -1 : fill_up(ends[1]);
}

static int take_timer(void)
{
	return timer_create(CLOCK_MONOTONIC, NULL, &(timer_t){0});
}

static int take_queued_signal(void)
{
	return sigqueue(getpid(), SIGRTMIN, (union sigval){0});
}

static const struct kind {
	const char *name;
	int (*take)(void);
} kinds[] = {
	{"processes", take_process},
	{"threads", take_thread},
	{"memory", take_private_memory},
	{"memory-in-children", take_memory_in_child},
	{"hidden-memory", take_hidden_memory},
	{"memory-files", take_memory_file},
	{"descriptors", take_descriptor},
	{"descriptors-in-children", take_descriptors_in_child},
	{"mappings", take_mapping},
	{"shared-mappings", take_shared_mapping},
	{"pipes", take_full_pipe},
	{"sockets", take_full_socket},
	{"timers", take_timer},
	{"signals", take_queued_signal},
};

static void take(const char *name, long most)
{
	for (size_t i = 0; i < sizeof kinds / sizeof kinds[0]; i++) {
		if (strcmp(kinds[i].name, name) != 0)
			continue;
		long taken = 0;
		while (taken < most && kinds[i].take() >= 0)
			taken++;
		printf("%ld %s\n", taken, taken < most ? strerrorname_np(errno) : "done");
		fflush(stdout);
	}
}

// Several pairs may follow each other. `spin SECONDS` and `sleep SECONDS` pass time, deaf to signals.
int main(int argc, char **argv)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	for (int i = 1; i + 1 < argc; i += 2) {
		double amount = strtod(argv[i + 1], NULL);
		if (strcmp(argv[i], "sleep") == 0)
			usleep((useconds_t)(amount * 1e6));
		else if (strcmp(argv[i], "spin") == 0)
			while ((double)clock() < amount * CLOCKS_PER_SEC)
				for (volatile int turn = 0; turn < 1000000; turn++)
					continue;
		else
			take(argv[i], (long)amount);
	}
	return 0;
}
