#include "sentry/task/machine.h"

#include <stdio.h>

#include "sentry/task/cpu.h"
#include "sentry/task/task.h"

// The release is that of the Linux whose calls the Sentry follows. It says nothing of the host's.
static struct machine described = {
	.names = {.sysname = "Linux",
		  .release = "6.12.0-sentryrun",
		  .version = "#1 SMP",
		  .machine = MACHINE_NAME,
		  .domainname = "(none)"},
	.cpu_count = 1,
};

struct machine *machine(void)
{
	return &described;
}

void machine_describe(const char *hostname, unsigned cpu_count, uint64_t memory_bytes)
{
	const size_t most_cpus = sizeof((struct scheduling){0}.affinity) * 8;
	snprintf(described.names.nodename, sizeof described.names.nodename, "%s", hostname);
	described.cpu_count = (unsigned)min_size(max_size(cpu_count, 1), most_cpus);
	described.memory_bytes = memory_bytes;
}
