// How large the host is, as far as this process may use it.
#pragma once

#include <sched.h>
#include <sys/sysinfo.h>

#include "base/macros.h"

static inline unsigned host_core_count(void)
{
	cpu_set_t cores;
	return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1;
}

static inline uint64_t host_memory_bytes(void)
{
	struct sysinfo host = {0};
	sysinfo(&host);
	return (uint64_t)host.totalram * host.mem_unit;
}
