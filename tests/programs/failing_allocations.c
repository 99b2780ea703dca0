// `failing_allocations STEP COMMAND...` runs the command again and again in the debug build, with the first,
// then each STEPth further allocation of the Sentry failing. It prints how many runs of the last sweep met a
// failure, and by how many bytes the Sentry's heap grew in it.
//
// A leak recurs in every sweep, while a cache fills once. Most fill in the first, but timing decides which
// sweep first makes the loader search its fallback folders, or has enough stubs at once to enlarge their
// table. So it sweeps until the heap stands still, a few times at most.
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "syscalls/fault_injection.h"

#define PATIENCE_SECONDS 10
#define MOST_SWEEPS 5
#define SETTLING_RUNS 8
#define SETTLING_MICROSECONDS 100000

static void wake_up(int signal)
{
}

// A shell whose child could not start may leave others waiting on a pipe.
static int finish(pid_t child, long *countdown_left)
{
	int status = 0;
	alarm(PATIENCE_SECONDS);
	bool is_stuck = child > 0 && waitpid(child, &status, 0) < 0;
	alarm(0);
	*countdown_left = syscall(SYSCALL_FAIL_ALLOCATION, 0);
	if (child > 0)
		kill(-child, SIGKILL);
	while (wait(NULL) > 0)
		continue;
	return is_stuck ? -1 : status;
}

static int run_once(char **command, long nth, long *countdown_left)
{
	syscall(SYSCALL_FAIL_ALLOCATION, nth);
	pid_t child = fork();
	if (child == 0) {
		setpgid(0, 0);
		dup2(STDERR_FILENO, STDOUT_FILENO);
		execv(command[0], command);
		_exit(EXIT_FAILURE);
	}
	return finish(child, countdown_left);
}

static long sweep(char **command, long step)
{
	long runs = 0, left = 0;
	for (long nth = 1; left == 0; nth += step, runs++)
		if (run_once(command, nth, &left) < 0)
			printf("stuck at %ld\n", nth);
	// Whatever the failures left in the folders is cleared up.
	if (run_once(command, 0, &left) != 0)
		printf("broken afterwards\n");
	return runs;
}

// Stubs that are still dying and names that have yet to expire come and go, so take the least of a few.
static long settled_heap(char **command)
{
	long least = LONG_MAX, left;
	for (int i = 0; i < SETTLING_RUNS; i++) {
		run_once(command, 0, &left);
		usleep(SETTLING_MICROSECONDS);
		long heap = syscall(SYSCALL_HEAP_IN_USE);
		least = heap < least ? heap : least;
	}
	return least;
}

int main(int argc, char **argv)
{
	if (argc < 3 || syscall(SYSCALL_HEAP_IN_USE) < 0)
		return EXIT_FAILURE;
	setvbuf(stdout, NULL, _IONBF, 0);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = wake_up}, NULL);
	long step = strtol(argv[1], NULL, 10);
	sweep(argv + 2, step);
	long heap = settled_heap(argv + 2), growth = 1, runs = 0;
	for (int sweeps = 1; growth > 0 && sweeps < MOST_SWEEPS; sweeps++) {
		runs = sweep(argv + 2, step);
		growth = settled_heap(argv + 2) - heap;
		heap += growth;
	}
	printf("%ld %ld\n", runs, growth);
	return EXIT_SUCCESS;
}
