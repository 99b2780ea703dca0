// Holds a sandbox to its limits on wall time, CPU time, cores and memory, from the supervisor. It looks only
// as often as a limit could be reached, and not at all while the sandbox is idle.
#pragma once

#include <sys/types.h>

#include "base/clock.h"
#include "policy/limits.h"

// Names a delegated cgroup.
#define CGROUP_VARIABLE "SENTRYRUN_CGROUP"
// As its value: make none, even where one is delegated.
#define CGROUP_NONE "none"

struct watchdog;

// What the sandbox has used, the helpers included.
struct consumption {
	nanos wall_time, cpu_time;
	uint64_t peak_memory_bytes;
};

// What is to be done with it now.
struct verdict {
	enum limit exceeded; // LIMIT_COUNT if none is
	enum {
		PACE_UNCHANGED,
		PACE_FREEZE, // it has had more than its share of the cores
		PACE_THAW,
	} pace;
	bool is_idle; // nothing is measured until the host or watchdog_rouse says that it runs again
};

// Starts the clock. The limits must outlive it; `cgroup` is as for cgroup_create.
MUST_CHECK int watchdog_create(const struct limits *limits, const char *cgroup, bool measures_peak,
			       struct watchdog **out, struct failure *failure);
// For each helper, the Sentry first, before it is told to begin.
MUST_CHECK int watchdog_admit(struct watchdog *watchdog, pid_t pid);

// Between these two, nothing is looked at, and the time does not count toward the limits. For the boot of a
// virtual machine, which has a deadline of its own.
void watchdog_postpone(struct watchdog *watchdog);
void watchdog_begin(struct watchdog *watchdog);

// Readable when watchdog_poll has something to do.
int watchdog_descriptor(const struct watchdog *watchdog);
// Never waits.
struct verdict watchdog_poll(struct watchdog *watchdog);
void watchdog_rouse(struct watchdog *watchdog);

// The cgroup that it has, or NULL.
const char *watchdog_cgroup(const struct watchdog *watchdog);
// Whether that has killed the sandbox.
bool watchdog_host_ran_out_of_memory(const struct watchdog *watchdog);
// Once the helpers have been reaped.
struct consumption watchdog_total(const struct watchdog *watchdog);
// Takes NULL.
void watchdog_free(struct watchdog *watchdog);
