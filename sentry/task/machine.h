// What the sandbox says of the machine that it seems to be, the same in uname, sysinfo, /proc and /sys.
#pragma once

#include <sys/utsname.h>

#include "base/clock.h"

struct machine {
	struct utsname names;
	unsigned cpu_count;
	uint64_t memory_bytes;
};

// The workload's root may change the host and domain names.
struct machine *machine(void);
void machine_describe(const char *hostname, unsigned cpu_count, uint64_t memory_bytes);
