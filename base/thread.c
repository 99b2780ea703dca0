#include "base/thread.h"

#include <sched.h>

#define STACK_SIZE (256 * KIB)

int thread_start(void *(*body)(void *), void *argument, pthread_t *joined)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_attr_setdetachstate(&attributes, joined ? PTHREAD_CREATE_JOINABLE : PTHREAD_CREATE_DETACHED);
	pthread_t thread;
	int error = -pthread_create(joined ? joined : &thread, &attributes, body, argument);
	pthread_attr_destroy(&attributes);
	return error;
}

void thread_pin(int cpu)
{
	if (cpu < 0 || cpu >= CPU_SETSIZE)
		return;
	cpu_set_t set;
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof set, &set);
}
