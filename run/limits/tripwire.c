#include "run/limits/tripwire.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"

int tripwire_open(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, TRIP_SIGNAL);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return (int)host_result(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
}

bool tripwire_was_tripped(int fd)
{
	bool tripped = false;
	for (struct signalfd_siginfo info; read(fd, &info, sizeof info) > 0;)
		tripped = true;
	return tripped;
}

void tripwire_arm(struct tripwire *wire, const struct census *census)
{
	wire->timers = mem_alloc_array(census->members.count, sizeof *wire->timers);
	if (!wire->timers)
		return;
	census_for_each(member, census)
	{
		struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = TRIP_SIGNAL};
		struct itimerspec when = {.it_value = nanos_to_timespec(member->cpu_time + 1)};
		if (timer_create(process_cpu_clock(member->pid), &event, &wire->timers[wire->count]) == 0)
			timer_settime(wire->timers[wire->count++], TIMER_ABSTIME, &when, NULL);
	}
}

void tripwire_disarm(struct tripwire *wire)
{
	while (wire->count > 0)
		timer_delete(wire->timers[--wire->count]);
	mem_free(TAKE(wire->timers));
}
