// A cgroup v2 of the sandbox's own, as a second line behind the watchdog. It is made only inside one that was
// delegated: the folder that $SENTRYRUN_CGROUP names, or the parent of ours if systemd has marked that.
#pragma once

#include <sys/types.h>

#include "policy/limits.h"
#include "run/helper/janitor.h"

// Zeroed, there is none, and every call does nothing.
struct cgroup {
	char *path;
	int folder;
	bool holds_cpus; // so the watchdog need not
	struct janitor janitor;
};

// `named` may be NULL. Fails only if it is not, and cannot be used.
MUST_CHECK int cgroup_create(struct cgroup *cgroup, const char *named, const struct limits *limits,
			     struct failure *failure);
// Writes the limits for which the folder has a controller. False if it has none for memory.
bool cgroup_set_limits(struct cgroup *cgroup, const struct limits *limits);
MUST_CHECK int cgroup_admit(const struct cgroup *cgroup, pid_t pid);
// Whether the host has killed the sandbox for passing its memory limit.
bool cgroup_ran_out_of_memory(const struct cgroup *cgroup);
// Once its processes are gone.
void cgroup_remove(struct cgroup *cgroup);
// For the janitor: waits until they are gone, and removes it.
void cgroup_clear_up(const char *path);
