// Shared by the benchmark's programs. Each takes the name of one load and prints what it cost in nanoseconds.
#pragma once

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MUST(condition) \
	do { \
		if (!(condition)) { \
			perror(#condition); \
			exit(1); \
		} \
	} while (0)

struct load {
	const char *name;
	double (*run)(long argument);
};

static inline double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

// Repeats a step for so many milliseconds, or with 0 for 200, and gives the cost of one.
static inline double cost_of(void (*step)(void), long milliseconds)
{
	double start = now(), elapsed;
	long steps = 0;
	do {
		for (int i = 0; i < 16; i++, steps++)
			step();
		elapsed = now() - start;
	} while (elapsed < 1e6 * (double)(milliseconds ? milliseconds : 200));
	return elapsed / (double)steps;
}

static inline void tcp_pair(int ends[2])
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t size = sizeof address;
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	MUST(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0);
	MUST(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
	ends[1] = socket(AF_INET, SOCK_STREAM, 0);
	MUST(connect(ends[1], (struct sockaddr *)&address, size) == 0);
	ends[0] = accept(listener, NULL, NULL);
	for (int i = 0; i < 2; i++)
		MUST(setsockopt(ends[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
}

static inline int run_load(const struct load *loads, size_t count, int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < count; i++) {
		if (strcmp(loads[i].name, argv[1]) == 0) {
			printf("%.1f\n", loads[i].run(argc > 2 ? strtol(argv[2], NULL, 10) : 0));
			return fflush(stdout) != 0;
		}
	}
	fprintf(stderr, "usage: %s LOAD [NUMBER], where LOAD is one of:", argv[0]);
	for (size_t i = 0; i < count; i++)
		fprintf(stderr, " %s", loads[i].name);
	fprintf(stderr, "\n");
	return 2;
}
