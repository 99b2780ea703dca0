// Processes that fork, start threads, execute, stop, trace and kill one another at random. Whatever they do,
// killing their group must leave nothing behind. An argument sets the number of rounds.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/guest/scenario.h"

enum {
	STEPS = 30,
	GENERATIONS = 3
};

// Each actor signals only its own process, and a child that it has not reaped.
struct actor {
	unsigned seed;
	int generation;
	pid_t child;
};

static unsigned rounds = 20;

static void *act(void *packed);

static void *pack_successor(struct actor *actor)
{
	return (void *)((uintptr_t)rand_r(&actor->seed) * (GENERATIONS + 1) + actor->generation + 1);
}

static void do_nothing(int signal)
{
}

static void multiply(struct actor *actor, bool as_thread)
{
	if (actor->generation == GENERATIONS)
		return;
	void *successor = pack_successor(actor);
	pthread_t thread;
	if (as_thread) {
		pthread_create(&thread, NULL, act, successor);
	} else if (actor->child <= 0 && (actor->child = fork()) == 0) {
		act(successor);
		_exit(0);
	}
}

static void meddle_with_child(struct actor *actor)
{
	static const int signals[] = {SIGSTOP, SIGCONT, SIGCONT, SIGUSR1, SIGTERM, SIGKILL};
	static const enum __ptrace_request requests[] = {PTRACE_ATTACH, PTRACE_SEIZE,   PTRACE_INTERRUPT,
							 PTRACE_LISTEN, PTRACE_SYSCALL, PTRACE_CONT,
							 PTRACE_DETACH};
	int status;
	if (actor->child <= 0)
		return;
	if (rand_r(&actor->seed) % 2)
		kill(actor->child, signals[rand_r(&actor->seed) % (sizeof signals / sizeof *signals)]);
	else
		ptrace(requests[rand_r(&actor->seed) % (sizeof requests / sizeof *requests)], actor->child, 0,
		       0);
	ptrace(PTRACE_SETOPTIONS, actor->child, 0, rand_r(&actor->seed) & 0xff);
	if (waitpid(actor->child, &status, WNOHANG | WUNTRACED) > 0 && !WIFSTOPPED(status))
		actor->child = 0;
}

static void *act(void *packed)
{
	struct actor actor = {(uintptr_t)packed / (GENERATIONS + 1), (uintptr_t)packed % (GENERATIONS + 1),
			      0};
	for (int step = 0; step < STEPS; step++) {
		int choice = rand_r(&actor.seed) % 100;
		if (choice < 14)
			multiply(&actor, choice % 2);
		else if (choice < 70)
			meddle_with_child(&actor);
		else if (choice < 78)
			kill(getpid(), SIGUSR1);
		else if (choice < 82)
			getrusage(RUSAGE_SELF, &(struct rusage){0});
		else if (choice < 98)
			usleep(300);
		else if (choice < 99)
			execl("/bin/true", "true", NULL);
		else
			syscall(SYS_exit, 0);
	}
	return NULL;
}

static void killing_the_group_leaves_nothing(void)
{
	CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
	signal(SIGUSR1, do_nothing);
	for (unsigned round = 0; round < rounds; round++) {
		pid_t leader = fork_child();
		if (leader == 0) {
			CHECK(setpgid(0, 0) == 0);
			act((void *)((uintptr_t)round * (GENERATIONS + 1)));
			sleep_for_ever();
		}
		setpgid(leader, leader);
		usleep(round % 20 * 2000);
		CHECK(kill(-leader, SIGKILL) == 0);
		while (wait(NULL) > 0)
			continue;
		CHECK(errno == ECHILD);
		CHECK_FAILS(kill(-leader, 0), ESRCH);
	}
}

int main(int count, char **arguments)
{
	if (count > 1)
		rounds = (unsigned)strtoul(arguments[1], NULL, 10);
	const struct CMUnitTest tests[] = {SCENARIO(killing_the_group_leaves_nothing)};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
