// The cost of single calls and short patterns of them. Works in the current folder.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/programs/common.h"

static const char system_file[] = "/usr/include/stdio.h";
static char buffer[4096];
static int in = -1, out = -1;
static volatile sig_atomic_t caught;

static void step_getppid(void)
{
	MUST(getppid() >= 0);
}

static void step_clock(void)
{
	MUST(now() > 0);
}

static void step_stat(void)
{
	MUST(stat(system_file, &(struct stat){0}) == 0);
}

static void step_open(void)
{
	MUST(close(open(system_file, O_RDONLY)) == 0);
}

static void step_read4k(void)
{
	if (in < 0)
		in = open(system_file, O_RDONLY);
	MUST(pread(in, buffer, sizeof buffer, 0) == sizeof buffer);
}

static void step_create(void)
{
	int fd = open("created", O_CREAT | O_EXCL | O_WRONLY, 0600);
	MUST(write(fd, buffer, 1024) == 1024 && close(fd) == 0 && unlink("created") == 0);
}

static void step_mmap(void)
{
	size_t size = 1 << 16;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	MUST(memory != MAP_FAILED && munmap(memset(memory, 1, size), size) == 0);
}

static void on_signal(int number)
{
	caught = 1;
}

static void step_signal(void)
{
	if (!caught)
		signal(SIGUSR1, on_signal);
	MUST(raise(SIGUSR1) == 0 && caught);
}

static void *do_nothing(void *argument)
{
	return argument;
}

static void step_thread(void)
{
	pthread_t thread;
	MUST(pthread_create(&thread, NULL, do_nothing, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void await_success(void)
{
	int status;
	MUST(wait(&status) > 0 && status == 0);
}

static void step_fork(void)
{
	if (fork() == 0)
		_exit(0);
	await_success();
}

static void step_exec(void)
{
	if (fork() == 0) {
		execl("/bin/true", "true", NULL);
		_exit(1);
	}
	await_success();
}

static void step_exchange(void)
{
	MUST(write(out, buffer, 1) == 1 && read(in, buffer, 1) == 1);
}

static double ping_pong(int echo_in, int echo_out, long milliseconds)
{
	pid_t child = fork();
	MUST(child >= 0);
	if (child == 0) {
		close(out);
		while (read(echo_in, buffer, 1) == 1)
			MUST(write(echo_out, buffer, 1) == 1);
		_exit(0);
	}
	double cost = cost_of(step_exchange, milliseconds);
	close(out);
	await_success();
	return cost;
}

static double load_pipe(long milliseconds)
{
	int there[2], back[2];
	MUST(pipe(there) == 0 && pipe(back) == 0);
	in = back[0];
	out = there[1];
	return ping_pong(there[0], back[1], milliseconds);
}

static double load_tcp(long milliseconds)
{
	int ends[2];
	tcp_pair(ends);
	in = out = ends[1];
	return ping_pong(ends[0], ends[0], milliseconds);
}

static void (*chosen_step)(void);

static double load_step(long milliseconds)
{
	return cost_of(chosen_step, milliseconds);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*step)(void);
	} steps[] = {
		{"getppid", step_getppid}, {"clock", step_clock},   {"stat", step_stat},
		{"open", step_open},       {"read4k", step_read4k}, {"create", step_create},
		{"mmap", step_mmap},       {"signal", step_signal}, {"thread", step_thread},
		{"fork", step_fork},       {"exec", step_exec},
	};
	enum {
		STEPS = sizeof steps / sizeof steps[0]
	};
	struct load loads[STEPS + 2] = {[STEPS] = {"pipe", load_pipe}, {"tcp", load_tcp}};
	for (size_t i = 0; i < STEPS; i++) {
		loads[i] = (struct load){steps[i].name, load_step};
		if (argc > 1 && strcmp(argv[1], steps[i].name) == 0)
			chosen_step = steps[i].step;
	}
	// gVisor serves clocks by syscall until it has calibrated them, about a second after it starts.
	if (chosen_step == step_clock)
		usleep(1200000);
	return run_load(loads, STEPS + 2, argc, argv);
}
